! Dummies whose size is not in their declarations: strings of assumed length, and arrays whose last extent is 1.
subroutine label(tags, wanted, copy, n, hits)
  implicit none
  integer :: n, i, hits
  character(*) :: tags(n), wanted, copy
  hits = 0
  !$acc parallel loop reduction(+: hits)
  do i = 1, n
    if (tags(i) == wanted) hits = hits + 1
    if (i <= len(copy)) copy(i:i) = tags(i)(2:2)
  end do
end subroutine

subroutine fill(a, b, total, m, n)
  implicit none
  integer :: m, n, i, j
  real(8) :: a(m, 1), b(1), total(1)
  !$acc kernels copyin(b)
  do j = 1, n
    do i = 1, m
      a(i, j) = b(j) + i
    end do
  end do
  total(1) = b(n)
  !$acc end kernels
end subroutine

program main
  implicit none
  character(3) :: tags(4) = ['abc', 'def', 'abc', 'xyz'], copy
  real(8) :: a(3, 5), b(5) = [10, 20, 30, 40, 50], total(1)
  integer :: hits
  call label(tags, 'abc', copy, 4, hits)
  if (hits /= 2 .or. copy /= 'beb') error stop 1
  call fill(a, b, total, 3, 5)
  if (a(2, 4) /= 42 .or. total(1) /= 50) error stop 2
end program
