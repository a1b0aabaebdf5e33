! A `data` construct in a routine has nothing to move.
module columns
contains
  subroutine scale(a, i)
    real :: a(:)
    integer :: i
    !$acc routine seq
    !$acc data present(a)
    a(i) = 2 * a(i)
    !$acc end data
  end
  subroutine shift(a, n)
    integer :: n, i
    real :: a(n)
    !$acc routine vector
    !$acc data present(a(1:n))
    !$acc loop vector
    do i = 1, n
      a(i) = a(i) + i
    end do
    !$acc end data
  end
end

use columns
real :: a(40, 3)
a = 1
!$acc parallel loop gang copy(a)
do j = 1, 3
  call shift(a(:, j), 40)
  !$acc loop vector
  do i = 1, 40
    call scale(a(:, j), i)
  end do
end do
if (any(a /= spread([(2 + 2 * i, i = 1, 40)], 2, 3))) error stop
end
