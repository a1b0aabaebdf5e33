! Values that are loaded and then not used, scratch scalars, and an update that puts back the host's values.
! flags: -fsanitize=acc -Werror
! devices: emu
program quiet_unused_values
  implicit none
  real :: a(0:20), b(20), scratch, ignored, once
  integer :: i, round
  b = 1; once = 0
  !$acc data create(a) copy(b)
  do round = 1, 2
    !$acc update device(b)
    !$acc parallel loop
    do i = 1, 20
      scratch = i
      a(i) = scratch
    end do
    !$acc parallel loop
    do i = 1, 20
      b(i) = b(i) + merge(a(i - 1), 0.0, i > 1)
    end do
    ignored = a(3)
  end do
  !$acc end data
  !$acc parallel loop
  do i = 1, 20
    if (i == 3) once = 5
    a(i) = 0
    if (b(i) == 3) a(i) = once
  end do
  scratch = b(20)
  if (scratch /= 20 .or. a(3) /= 5) stop 1
end program
