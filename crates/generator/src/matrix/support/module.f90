module support
  implicit none
  integer, parameter :: extent = 48
  type record
    integer :: tag = 3
    real(8) :: w(extent)
  end type
  type pair
    sequence
    integer :: first
    real(8) :: second
  end type
  type holder
    integer :: tag
    real(8), allocatable :: w(:)
  end type
contains
  subroutine add_by_openacc(n, x)
    integer :: n, i
    real(8) :: x(n)
    !$acc parallel loop deviceptr(x)
    do i = 1, n
      x(i) = x(i) + i
    end do
  end subroutine
  subroutine add_by_openmp(n, x)
    integer :: n, i
    real(8) :: x(n)
    !$omp target teams distribute parallel do has_device_addr(x)
    do i = 1, n
      x(i) = x(i) + i
    end do
  end subroutine
