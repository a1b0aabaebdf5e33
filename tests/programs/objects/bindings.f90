! Bindings, procedure pointers and `select type` in kernels, on objects that the host made.
! with: parts/shapes.f90
module kinds_of_shape
  use shapes
  implicit none
  type, extends(shape) :: square
  contains
    procedure :: area => square_area
  end type
  type, extends(square) :: table
    real(8), allocatable :: areas(:)
  contains
    procedure :: area => table_area
  end type
  type, extends(shape) :: chatty
  contains
    procedure :: area => read_area
  end type
  type :: slot
    class(shape), allocatable :: held
  end type
  procedure(curve), pointer :: chosen => null()
contains
  real(8) function square_area(self, side)
    !$acc routine seq
    class(square), intent(in) :: self
    real(8), intent(in) :: side
    square_area = self%scale * side**2
  end function
  real(8) function table_area(self, side)
    !$acc routine seq
    class(table), intent(in) :: self
    real(8), intent(in) :: side
    table_area = self%areas(1 + mod(int(side), 2))
  end function
  real(8) function read_area(self, side)
    class(chatty), intent(in) :: self
    real(8), intent(in) :: side
    read *, read_area
  end function
  real(8) function doubled(x)
    !$acc routine seq
    real(8), intent(in) :: x
    doubled = 2 * x
  end function
  real(8) function same(x)
    !$acc routine seq
    real(8), intent(in) :: x
    same = x
  end function
end module

program bindings
  use kinds_of_shape
  implicit none
  type(table) :: t
  type(slot) :: slots(2)
  class(shape), allocatable :: s
  real(8) :: r(40)
  integer :: i

  call tabulate(square(3), doubled, r)
  if (r(5) /= 300) error stop 1
  t%areas = [7, 8]
  !$acc data copyin(t, t%areas)
  call tabulate(t, same, r)
  !$acc end data
  if (r(4) /= 7 .or. r(5) /= 8) error stop 2

  chosen => same
  if (command_argument_count() == 0) chosen => doubled
  allocate(slots(1)%held, source=square(1))
  allocate(slots(2)%held, source=square(2))
  allocate(s, source=t)
  !$acc parallel loop copyin(slots, slots(1)%held, slots(2)%held, s)
  do i = 1, 40
    r(i) = slots(1 + mod(i, 2))%held%area(chosen(1d0))
    select type (s)
    type is (square)
      r(i) = -1
    class is (square)
      r(i) = r(i) + 100
    end select
  end do
  if (r(2) /= 104 .or. r(3) /= 108) error stop 3
end program
