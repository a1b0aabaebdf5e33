! Fields whose values stay on the device, and whose assignment works there.
module assigned_fields
  type :: field
    real(8), allocatable :: values(:)
    procedure(doubled), pointer, nopass :: rule => null()
  contains
    procedure :: from_field, from_array, add
    generic :: assignment(=) => from_field, from_array
    generic :: operator(+) => add
  end type
  type :: node
    integer :: value
    type(node), allocatable :: next
  end type
  type :: row
    integer, allocatable :: values(:)
  end type
  type :: tally
    integer :: count
  end type
  interface assignment(=)
    module procedure take_node, take_row, raise
  end interface
contains
  real(8) function doubled(f, i)
    type(field), intent(in) :: f
    doubled = 2 * f%values(i)
  end function

  subroutine take_node(to, from)
    type(node), intent(out) :: to
    type(node), intent(in) :: from
    to%value = from%value
  end subroutine

  pure subroutine take_row(to, from)
    type(row), intent(inout) :: to
    type(row), intent(in) :: from
    !$acc parallel loop
    do i = 1, 4
      to%values(i) = from%values(i)
    end do
  end subroutine

  elemental subroutine raise(to, from)
    !$acc routine seq
    type(tally), intent(out) :: to
    type(tally), intent(in) :: from
    to%count = 1
    to%count = to%count + from%count
  end subroutine

  subroutine make(f, start)
    class(field) :: f
    allocate (f%values(8), source=0d0)
    !$acc enter data create(f%values)
    !$acc kernels
    f%values = start
    !$acc end kernels
  end subroutine

  impure elemental subroutine from_field(to, from)
    class(field), intent(inout) :: to
    class(field), intent(in) :: from
    call to%from_array(from%values)
  end subroutine

  subroutine from_array(to, from)
    class(field), intent(inout) :: to
    real(8), intent(in) :: from(:)
    !$acc parallel loop
    do i = 1, size(from)
      to%values(i) = from(i)
    end do
  end subroutine

  impure elemental type(field) function add(left, right)
    class(field), intent(in) :: left, right
    call make(add, 0.)
    !$acc parallel loop
    do i = 1, 8
      add%values(i) = left%values(i) + right%values(i)
    end do
  end function

  subroutine check(f, expected)
    type(field) :: f
    integer :: expected, wrong
    f%rule => doubled
    wrong = 0
    !$acc parallel loop reduction(+:wrong)
    do i = 1, 8
      if (f%rule(f, i) /= 2 * expected) wrong = wrong + 1
    end do
    if (wrong /= 0) error stop expected
  end subroutine
end module
