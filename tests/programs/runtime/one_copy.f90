! With one copy of its data, a program that clears an array in a construct and then uploads it gets the host's values back.
! It keeps the zeros if the host has set those too, and is warned where the runtime cannot tell.
! devices: multicore
! output: one_copy.f90:33: warning: this cannot bring back the host's `air%gases`, which the construct at
program one_copy
  implicit none
  type :: atmosphere
    real, allocatable :: gases(:, :)
  end type
  if (total(4000, .false.) /= 12000) error stop 1
  if (total(4000, .true.) /= 0) error stop 2
  if (total(40, .false.) /= 0) error stop 3
contains
  real function total(columns, is_cleared_on_host)
    integer :: columns
    logical :: is_cleared_on_host
    type(atmosphere) :: air
    allocate(air%gases(columns, 3), source=1.0)
    call prepare(air, is_cleared_on_host)
    total = sum(air%gases)
    !$acc exit data delete(air%gases, air)
  end function

  subroutine prepare(air, is_cleared_on_host)
    type(atmosphere), intent(inout) :: air
    logical :: is_cleared_on_host
    !$acc enter data copyin(air)
    !$acc enter data create(air%gases)
    !$acc kernels default(present)
    air%gases(:, :) = 0
    !$acc end kernels
    if (is_cleared_on_host) air%gases(:, :) = 0
    !$acc update device(air%gases)
  end subroutine
end program
