! Lines for OpenMP and OpenACC are comments under -stdpar alone.
! flags: -noacc -stdpar
program stdpar_alone
  implicit none
  integer :: a(4), i, n
  n = 1 &
  !$ + 2 &
  + 4
  !$ n = n + 8
  !@acc n = n + 16
  do concurrent (i = 1:4)
    a(i) = n
  end do
  if (any(a /= 5)) error stop 'a conditional line was compiled'
end program
