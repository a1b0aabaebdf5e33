! A defined assignment gets its right side itself, which may be on the device, unless it could change that. A procedure
! pointer is no data to map.
! flags: -Mbounds
! with: parts/assigned_fields.f90
program main
  use assigned_fields
  implicit none
  type(field), target :: a, b, levels(3)
  class(field), pointer :: p
  type(field), allocatable :: grid(:, :)
  type(node) :: list
  type(tally) :: t(4)
  integer :: k
  call make(a, 1.)
  call make(b, 2.)
  do k = 1, 3
    call make(levels(k), 10. * k)
  end do
  a = b
  call check(a, 2)
  do k = 1, 2
    levels(k) = levels(k + 1)
    call check(levels(k), 10 * k + 10)
  end do
  p => levels(1)
  b = p
  call check(b, 20)
  a = levels(3)%values
  call check(a, 30)
  a = b + levels(2)
  call check(a, 50)
  allocate (grid(0:2, 2:3))
  do k = 0, 5
    call make(grid(mod(k, 3), 2 + k / 3), 0.)
  end do
  grid = a
  grid(:, 2) = levels
  call check(grid(0, 2), 20)
  call check(grid(2, 2), 30)
  call check(grid(2, 3), 50)
  levels = grid(:, 3)
  call check(levels(3), 50)

  list%value = 1
  allocate (list%next)
  list%next%value = 7
  list = list%next
  if (list%value /= 7) error stop 101
  t%count = [10, 20, 30, 40]
  k = 2 + command_argument_count()
  t(k) = t(2)
  t(2:4) = t(1:3)
  where (t%count > 25) t = t(1)
  if (any(t%count /= [10, 11, 22, 11])) error stop 102
end program
