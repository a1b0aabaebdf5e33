! An older name of the module openacc, which NVIDIA's compilers keep.
module accel_lib
  use openacc
end module
