program main
  use passes_on
  use shapes, only: point
  implicit none
  type :: odd
    complex :: z
    real :: other
  end type
  type(odd) :: odds(3) = odd((1, 2), 5)
  type(point), target :: points(3)
  type(named_point) :: named
  type(handle) :: nothing
  real :: grid(4, 4), total_on_device
  real(wp), allocatable :: list(:)
  real(wp), pointer :: view(:)
  integer :: i, numbers(5) = 0
  grid = reshape([(i, i = 1, 16)], [4, 4])
  if (any(table /= [10, 11, 12]) .or. lbound(table, 1) /= 0 .or. greeting /= 'hello') error stop 'variables'
  if (any([limits] /= [1.5, -huge(1.), tiny(1.), 0.1]) .or. any(extremes /= [huge(1d0), tiny(1d0)])) error stop 'reals'
  if (unit /= (0, -1) .or. least /= -128 .or. words(1)(2:2) /= achar(10) .or. words(2) /= 'é') error stop 'constants'
  if (origin%tags(2) /= 4 .or. origin%name /= 'zero' .or. named%name /= "a'\" .or. named%x /= 1.5) error stop 'types'
  if (c_associated(nothing%address)) error stop 'c_ptr'

  if (total(grid(4:1:-2, 2:3)) /= 636 .or. total(scale=[1., 2.], a=grid(:2, :1)) /= 406) error stop 'assumed shape'
  if (total('a', ['xy  ', 'xyz '], 'bc') /= 1423 .or. repeated('ab', 2) /= 'abab') error stop 'strings'
  points = [spot('abc'), spot(2d0), points(3) + spot(1d0, [5, 5])]
  if (any(points%x /= [3d0, 2d0, 2.5d0]) .or. any(points(3)%tags /= [6, 7])) error stop 'results in registers'
  if (weight(weighted(3)) /= 13) error stop 'pointer component'
  if (any(doubled([1, 2]) /= [2, 4, 0]) .or. sum(squares(3)) /= 27) error stop 'array results'
  allocate (list(-1:0), source=1d0)
  call regrow(list, view, points)
  if (any(list /= [1, 1, 9]) .or. lbound(list, 1) /= -1 .or. any(view /= points%x)) error stop 'allocatable, pointer'
  call negate(odds(2:)%z)
  if (any(real(odds%z) /= [1, -1, -1]) .or. any(odds%other /= 5)) error stop 'components'
  if (elements(grid) /= 162 .or. elements(i) /= 10 .or. any(turned([(0d0, 1d0)]) /= 1)) error stop 'any rank'
  first = 2
  second = 50
  if (at_ends(half, 2, grid(2, 2)) /= 106.5) error stop 'callback, common, sequence association'
  call outside(numbers(::2))
  if (any(numbers /= [3, 0, 3, 0, 3])) error stop 'external'

  total_on_device = 0
  !$acc parallel loop reduction(+: total_on_device)
  do i = 1, 3
    total_on_device = total_on_device + table(i - 1) * points(i)%x
  end do
  if (total_on_device /= 82) error stop 'kernel'
  print '(a)', 'ok'
contains
  real function half(x)
    real, intent(in) :: x
    half = x / 2
  end function
end program
