! A defined assignment gets its right side itself, which may be on the device, or a copy that is there too. A procedure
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
  type(row) :: rows(2)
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

  ! These get copies, which must have the device's values.
  grid(1:2, 2) = grid(0:1, 2)
  call check(grid(2, 2), 30)
  call check(grid(1, 2), 20)
  where ([.true., .false., .true.]) levels = grid(:, 2)
  call check(levels(2), 50)
  call check(levels(3), 30)
  grid(:, 3) = levels + grid(:, 2)
  call check(grid(2, 3), 60)
  where ([.true., .false., .true.]) grid(:, 3) = grid(:, 3) + a
  call check(grid(1, 3), 70)
  call check(grid(2, 3), 110)
  p = levels(1)
  levels(1) = levels(1)%values
  call check(levels(1), 20)
  allocate (rows(1)%values(4), rows(2)%values(4), source=0)
  !$acc enter data copyin(rows, rows(1)%values, rows(2)%values)
  !$acc kernels
  rows(1)%values = 5
  !$acc end kernels
  forall (k = 1:2) rows(k) = rows(3 - k)
  !$acc update self(rows(1)%values, rows(2)%values)
  if (any(rows(1)%values /= 0) .or. any(rows(2)%values /= 5)) error stop 100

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
  !$acc serial copy(t)
  t(k) = t(2)
  !$acc end serial
  if (t(2)%count /= 12) error stop 103
end program
