! A position is found by one kernel, of an expression too, and the host reads nothing of the array.
! count: launch=3 upload=1 download=1
program one_launch
  implicit none
  real(8) :: d(5000), best
  integer :: i, at, nearest, lowest
  d = [(mod(i * 37, 1001), i = 1, size(d))]
  best = huge(best)
  !$acc data copyin(d)
  call search(d)
  !$acc kernels
  do i = 1, size(d)
    if (d(i) < best) then
      best = d(i)
      lowest = i
    end if
  end do
  !$acc end kernels
  !$acc end data
  if (at /= maxloc(d, 1) .or. nearest /= minloc(abs(d - 500.2), 1) .or. lowest /= minloc(d, 1)) stop 1
contains
  subroutine search(d)
    real(8), intent(in) :: d(:)
    !$acc kernels present(d) copyout(at)
    at = maxloc(d, 1)
    !$acc end kernels
    !$acc kernels present(d)
    nearest = minloc(abs(d - 500.2), 1)
    !$acc end kernels
  end subroutine
end program
