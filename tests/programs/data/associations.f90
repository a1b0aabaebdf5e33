! Pointers that a construct associates keep their new targets and bounds: module variables, arguments and components.
module fields
  implicit none
  type pair
    real(8), pointer :: now(:), next(:)
  end type
  real(8), pointer :: chosen(:) => null()
contains
  subroutine pick(p, from, extra)
    real(8), pointer :: p(:), from(:)
    real(8), pointer, optional :: extra
    !$acc kernels
    p => from(3:9:2)
    p = -1
    if (present(extra)) extra => from(1)
    !$acc end kernels
  end subroutine
end module

program main
  use fields
  implicit none
  real(8), target :: a(20), b(20)
  real(8), pointer :: p(:), q(:), t(:), one
  real(8), allocatable :: work(:)
  type(pair) :: f
  integer :: step, i
  a = 0
  b = 0
  p => a
  q => b
  !$acc data copy(a, b)
  do step = 1, 3
    !$acc parallel loop
    do i = 1, 20
      q(i) = p(i) + 1
    end do
    !$acc serial
    t => p
    p => q
    q => t
    !$acc end serial
  end do
  !$acc end data
  if (.not. associated(p, b) .or. p(4) /= 3) error stop 1

  call pick(chosen, p)
  if (size(chosen) /= 4 .or. .not. associated(chosen, b(3:9:2)) .or. b(5) /= -1) error stop 2
  nullify (one)
  call pick(chosen, q, one)
  if (.not. associated(one, a(1))) error stop 3
  !$acc kernels
  nullify (chosen)
  !$acc end kernels
  if (associated(chosen)) error stop 4

  a = 0
  f%now => a
  f%next => b
  do step = 1, 3
    !$acc kernels
    do i = 1, 20
      f%next(i) = f%now(i) + 1
    end do
    t => f%now
    f%now => f%next
    f%next => t
    !$acc end kernels
  end do
  if (.not. associated(f%now, b) .or. f%now(4) /= 3) error stop 5

  !$acc kernels
  allocate (work(20))
  do i = 1, 20
    work(i) = b(i)
  end do
  a = work(20:1:-1)
  deallocate (work)
  !$acc end kernels
  if (allocated(work) .or. a(1) /= 3) error stop 6
end program
