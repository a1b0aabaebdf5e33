! -gpu=deepcopy follows allocatable and pointer components, and many small ones travel together.
! flags: -gpu=deepcopy
! count: launch=2 upload=2 download=2
program main
  implicit none
  integer, parameter :: n = 1000
  type :: particle
    real, allocatable :: history(:)
    real, pointer :: shared(:) => null()
  end type
  type(particle), allocatable :: p(:)
  real, target :: table(3) = [1, 2, 3]
  integer :: i
  allocate(p(n))
  do i = 1, n
    p(i)%history = [real(i), 0.0]
    p(i)%shared => table
  end do
  !$acc enter data copyin(p)
  call advance()
  !$acc update self(p)
  if (p(n)%history(2) /= n + 3) error stop 1
  call advance()
  !$acc exit data copyout(p)
  if (any([(p(i)%history(2) /= 2 * (i + 3), i = 1, n)]) .or. .not. associated(p(5)%shared, table)) error stop 2
contains
  subroutine advance()
    !$acc parallel loop present(p)
    do i = 1, n
      p(i)%history(2) = p(i)%history(2) + p(i)%history(1) + p(i)%shared(3)
    end do
  end subroutine
end program
