! An old routine that declares its arrays as `a(1)` works on all their elements.
subroutine add(a, b, n)
  implicit none
  integer :: n, i
  real(8) :: a(1), b(1)
  !$acc parallel loop
  do i = 1, n
    a(i) = a(i) + b(i)
  end do
end subroutine

program main
  implicit none
  real(8) :: a(20), b(20)
  a = 1
  b = 2
  call add(a, b, 20)
  if (any(a /= 3)) then
    print *, 'expected all 3, got', a(1), a(20)
    error stop 1
  end if
  print '(a)', 'ok'
end program
