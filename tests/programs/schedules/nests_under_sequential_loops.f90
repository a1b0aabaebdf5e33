! Weather codes put several nests in one construct, some inside a loop over levels, and count on their order.
! count: launch=4
! unchecked: the nests of different gangs race, by the standard
program levels
  implicit none
  integer, parameter :: n = 300, m = 5
  integer :: a(n, m), b(n, m), c(n), i, k, last

  !$acc parallel copyout(a, b, c)
  !$acc loop seq
  do k = 1, m
    !$acc loop gang(static:1) vector
    do i = 1, n
      a(i, k) = i
      if (k > 1) a(i, k) = a(i, k - 1) + i
    end do
  end do
  !$acc loop gang vector collapse(2)
  do k = 1, m
    do i = 1, n
      b(i, k) = a(n + 1 - i, k)
    end do
  end do
  !$acc loop gang vector
  do i = 1, n
    c(i) = sum(b(n + 1 - i, :))
  end do
  !$acc end parallel
  if (any(c /= [(15 * i, i = 1, n)])) error stop 1

  ! The second nest needs a value from the first, so they stay together.
  !$acc parallel copy(a, b)
  last = 1
  !$acc loop seq
  do k = 1, m
    last = 2 * last + k
    !$acc loop gang vector
    do i = 1, n
      a(i, k) = last
    end do
  end do
  !$acc loop gang vector
  do i = 1, n
    b(i, 1) = last
  end do
  !$acc end parallel
  if (any(a(:, m) /= 89) .or. any(b(:, 1) /= 89)) error stop 2
end program
