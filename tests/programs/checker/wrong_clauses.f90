! What the source shows is a warning in every build, and a fault when the construct runs.
! expect: warning line=16 word=private copy of `offset` is read before
! expect: check line=16 word=firstprivate
! expect: check line=23 word=before its reduction is complete
! expect: check line=28 word=value of `total` is lost
! expect: check line=34 word=`reduction(min:least)`
! expect: check line=41 word=value of `place` is lost
program wrong_clauses
  implicit none
  real :: a(50), b(50), offset, total, least
  integer :: i
  a = 2; offset = 1; total = 0; least = 9
  !$acc parallel loop private(offset)
  do i = 1, 50
    b(i) = 0
    offset = offset + 1
    b(i) = a(i) + offset
  end do
  !$acc parallel loop reduction(+:total)
  do i = 1, 50
    total = total + a(i)
    ! A running total.
    b(i) = total
  end do
  !$acc serial
  do i = 1, 50
    if (b(i) < 0) exit
    total = total * a(i)
  end do
  !$acc end serial
  print *, total
  !$acc parallel loop reduction(max:least)
  do i = 1, 50
    if (a(i) < least) least = a(i)
  end do
  call find(i)
contains
  subroutine find(place)
    integer, intent(out) :: place
    !$acc parallel
    place = 3
    !$acc end parallel
  end subroutine
end program
