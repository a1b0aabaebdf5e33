! What CUDA Fortran's modules and those of CUDA's libraries share.
module gangway_cuda
  implicit none
  ! The kind of what acc_get_cuda_stream gives.
  integer, parameter :: cuda_stream_kind = 8, cuda_count_kind = 8

  type, bind(c) :: dim3
    integer(4) :: x, y, z
  end type
end module
