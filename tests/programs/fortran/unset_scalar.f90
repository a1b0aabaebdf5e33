! A misspelt name under implicit typing.
! expect: warning line=15 word=ofset
program unset_scalar
  real :: a(10)
  call fill(a)
  if (a(1) /= 1) error stop 1
end program

subroutine fill(a)
  real :: a(10)
  offset = 0
  !$acc parallel loop
  do i = 1, 10
    a(i) = i
    if (i > 5) a(i) = ofset
  end do
end subroutine
