cmake_minimum_required(VERSION 3.25)
project(three_languages C CXX Fortran)
find_package(OpenACC REQUIRED)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_Fortran_MODULE_DIRECTORY ${CMAKE_BINARY_DIR}/modules)

add_library(in_c STATIC sum.c)
target_link_libraries(in_c PRIVATE OpenACC::OpenACC_C)
add_library(in_fortran SHARED sum.F90)
target_link_libraries(in_fortran PRIVATE OpenACC::OpenACC_Fortran)
add_executable(sums main.cpp)
target_link_libraries(sums PRIVATE in_c in_fortran OpenACC::OpenACC_CXX)

find_package(MPI REQUIRED COMPONENTS Fortran)
add_executable(ranks ../mpi/modern.f90)
target_link_libraries(ranks PRIVATE MPI::MPI_Fortran OpenACC::OpenACC_Fortran)
