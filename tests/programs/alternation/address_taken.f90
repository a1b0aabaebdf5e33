! An array whose device address the program has may be in a message, so all 20 copies are made.
! count: launch=40
! info: change places
program address_taken
  use iso_c_binding
  integer, target :: now(64, 24), next(64, 24)
  integer :: round
  type(c_ptr) :: boundary
  now = 8
  !$acc data copy(now) create(next)
  !$acc host_data use_device(now)
  boundary = c_loc(now)
  !$acc end host_data
  do round = 1, 20
    !$acc parallel loop collapse(2)
    do j = 2, 23
      do i = 1, 64
        next(i, j) = (now(i, j - 1) + now(i, j + 1)) / 2
      end do
    end do
    !$acc parallel loop collapse(2)
    do j = 2, 23
      do i = 1, 64
        now(i, j) = next(i, j)
      end do
    end do
  end do
  !$acc end data
  if (any(now /= 8) .or. .not. c_associated(boundary)) stop 1
end program
