! In `kernels` a scalar is one object, whether a pointer, `equivalence` or `associate` reaches it too.
subroutine halves()
  implicit none
  integer :: first, second, i
  common /cells/ first, second
  integer :: out(4)
  !$acc parallel loop
  do i = 1, 4
    out(i) = first + second
  end do
  if (any(out /= 12)) error stop 5
end subroutine

program main
  implicit none
  real(8), target :: gain
  real(8), pointer :: view
  real(8) :: a(8), x, z(4), head, y(4)
  integer :: cells(2), i
  common /cells/ cells
  equivalence (x, z(2)), (head, y)
  view => gain
  gain = 1
  z = 0
  y = 0
  !$acc kernels
  gain = 3
  a = view
  x = 4
  z = z + 1
  y = 2
  a(1) = x + head
  !$acc end kernels
  if (a(2) /= 3 .or. a(1) /= 7 .or. any(z /= [1, 5, 1, 1]) .or. any(y /= 2)) error stop 1

  associate (third => a(3))
    !$acc kernels
    third = 9
    a = 2 * a
    x = third
    !$acc end kernels
  end associate
  if (a(3) /= 18 .or. x /= 18) error stop 2

  !$acc kernels
  do i = 1, 2
    cells(i) = 4
  end do
  cells(2) = cells(2) + cells(1)
  !$acc end kernels
  call halves()
end program
