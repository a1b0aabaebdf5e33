module work_routines
  implicit none
  type :: cell
    real(8) :: value, weight = 2
    integer :: marks(3) = [4, 5, 6]
  end type
  type :: scratch
    integer :: tag = 9
    real(8), allocatable :: w(:), unused(:, :)
    type(cell) :: cells(2)
  end type
  type :: level
    type(scratch), allocatable :: inner(:)
  end type
  type :: counter
    integer, pointer :: count => null()
  contains
    final :: count_up
  end type
contains
  subroutine count_up(this)
    !$acc routine seq
    type(counter), intent(inout) :: this
    if (associated(this%count)) this%count = this%count + 1
  end subroutine

  subroutine regrow(a, n, value)
    !$acc routine seq
    real(8), allocatable, intent(inout) :: a(:)
    integer, value :: n
    real(8), value :: value
    if (allocated(a)) deallocate(a)
    allocate(a(n))
    a(:) = value
  end subroutine

  subroutine fill(a, value)
    !$acc routine seq
    real(8), intent(out) :: a(:)
    real(8), value :: value
    a = value
  end subroutine

  function counted(calls) result(values)
    !$acc routine seq
    integer, intent(inout) :: calls
    real(8), allocatable :: values(:)
    calls = calls + 1
    allocate(values(2))
    values(:) = 1
  end function

  subroutine load(s, value)
    !$acc routine seq
    type(scratch), intent(inout) :: s
    integer, value :: value
    s%w(:) = value
  end subroutine
end module
