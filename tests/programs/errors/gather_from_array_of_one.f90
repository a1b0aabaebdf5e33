! The extent of an array that is declared as `a(1)` is unknown where subscripts do not show it.
! expect: run line=6 word=copy(a(1:n))
! devices: emu nvidia
subroutine gather(n, a, places, b)
  integer :: n, a(1), places(1), b(1), i
  !$acc parallel loop
  do i = 1, n
    b(i) = a(places(i))
  end do
end subroutine

program main
  integer :: a(3) = [4, 5, 6], places(3) = [3, 1, 2], b(3)
  call gather(3, a, places, b)
end program
