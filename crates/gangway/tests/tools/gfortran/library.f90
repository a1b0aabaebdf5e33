! Compiled by gfortran.
module shapes
  implicit none
  integer, parameter :: wp = kind(1d0)
  type :: point
    real(wp) :: x = 1.5d0
    integer :: tags(2) = [1, 2]
  end type
  type, extends(point) :: named_point
    character(4) :: name = 'a''\'
    real, pointer :: weights(:) => null()
    integer :: last = 7
  end type
end module

module library
  use shapes, only: wp, spot => point, named_point
  use iso_c_binding
  implicit none
  real(wp) :: table(0:2) = [10, 11, 12]
  character(5) :: greeting = 'hello'
  integer :: first, second
  common /shared/ first, second
  real, parameter :: limits(2, 2) = reshape([1.5, -huge(1.), tiny(1.), 0.1], [2, 2])
  real(wp), parameter :: extremes(2) = [huge(1d0), tiny(1d0)]
  complex, parameter :: unit = (0, -1)
  integer(1), parameter :: least = -127_1 - 1_1
  character(*), parameter :: words(2) = ['a' // achar(10), 'é']
  type(named_point), parameter :: origin = named_point(0, [3, 4], 'zero')
  type, bind(c) :: handle
    type(c_ptr) :: address = c_null_ptr
  end type
  type :: growing
    real, allocatable :: values(:)
  end type
  type :: counter
    integer :: count = 0
  contains
    procedure :: bump
  end type
  abstract interface
    real function curve(x)
      real, intent(in) :: x
    end function
  end interface
  interface total
    module procedure total_real, total_strings, total_growing
  end interface
  interface operator(+)
    module procedure add
  end interface
  interface spot
    module procedure spot_of
  end interface
  interface
    subroutine outside(a)
      integer, intent(inout) :: a(:)
    end subroutine
  end interface
  private :: total_real, add
contains
  real function total_real(a, scale)
    real, intent(in) :: a(:, 0:)
    real, optional :: scale(:)
    total_real = sum(a) + 100 * a(2, 0)
    if (present(scale)) total_real = total_real * scale(size(scale))
  end function
  integer function total_strings(before, strings, after)
    character(*), intent(in) :: before, strings(:), after
    total_strings = 1000 * len(before) + 100 * len(strings) + 10 * len(after) + len_trim(strings(2))
  end function
  real function total_growing(list)
    type(growing) :: list
    total_growing = sum(list%values)
  end function
  type(spot) function add(a, b)
    type(spot), intent(in) :: a, b
    add = spot(a%x + b%x, a%tags + b%tags)
  end function
  type(spot) function spot_of(text)
    character(*), intent(in) :: text
    spot_of = spot(len(text))
  end function
  type(named_point) function weighted(n)
    integer, value :: n
    allocate (weighted%weights(n), source=2.)
  end function
  real function weight(of)
    type(named_point), intent(in) :: of
    weight = sum(of%weights) + of%last
  end function
  function doubled(a) result(twice)
    integer, intent(in) :: a(:)
    integer :: twice(size(a) + 1)
    twice = [2 * a, 0]
  end function
  function squares(n)
    integer, intent(in) :: n
    integer, allocatable :: squares(:, :)
    allocate (squares(n, n), source=n)
  end function
  function repeated(text, n)
    character(*), intent(in) :: text
    integer, intent(in) :: n
    character(len(text) * n) :: repeated
    repeated = repeat(text, n)
  end function
  subroutine regrow(a, view, of)
    real(wp), allocatable, intent(inout) :: a(:)
    real(wp), pointer, intent(out) :: view(:)
    type(spot), target :: of(:)
    real(wp), allocatable :: longer(:)
    allocate (longer(lbound(a, 1):ubound(a, 1) + 1))
    longer(:) = [a, 9d0]
    call move_alloc(longer, a)
    view => of%x
  end subroutine
  subroutine negate(a)
    complex :: a(:)
    a = -a
  end subroutine
  integer function elements(a)
    type(*) :: a(..)
    elements = 10 * size(a) + rank(a)
  end function
  elemental complex(wp) function turned(z)
    complex(wp), intent(in) :: z
    turned = z * unit
  end function
  real function at_ends(f, n, a)
    procedure(curve) :: f
    integer, intent(in) :: n
    real, intent(in) :: a(n)
    at_ends = f(a(1)) + f(a(n)) + first * second
  end function
  subroutine bump(self)
    class(counter) :: self
    self%count = self%count + 1
  end subroutine
end module

subroutine outside(a)
  integer, intent(inout) :: a(:)
  a = size(a)
end subroutine
