! An array that is private to joined loops keeps none of them sequential.
! no-info: every iteration uses the same element
program joined
  implicit none
  integer :: i, j, pair(2), a(40, 30)
  !$acc kernels
  !$acc loop collapse(2) private(pair)
  do j = 1, 30
    do i = 1, 40
      pair(1) = i
      pair(2) = 100 * j
      a(i, j) = pair(1 + mod(i, 2)) + pair(2 - mod(i, 2))
    end do
  end do
  !$acc end kernels
  if (any(a /= reshape([((i + 100 * j, i = 1, 40), j = 1, 30)], [40, 30]))) error stop 1
end program
