! What the source shows is a warning in every build, and a fault when the construct runs.
! expect: warning line=23 word=private copy of `offset` is read before
! expect: check line=23 word=firstprivate
! expect: check line=30 word=before its reduction is complete
! expect: check line=35 word=value of `total` is lost
! expect: check line=41 word=`reduction(min:least)`
! expect: check line=54 word=value of `place` is lost
! expect: check line=45 word=private copy of `run%energy` is read before
! expect: warning line=65 word=`reduction(+:part)`
program wrong_clauses
  implicit none
  type totals
    integer :: step = 1
    real :: energy = 0
  end type
  type(totals) :: run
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
  !$acc parallel loop private(run%energy)
  do i = 1, 50
    run%energy = run%energy + run%step
    b(i) = run%energy
  end do
  call find(i)
  call add_up(b)
contains
  subroutine find(place)
    integer, intent(out) :: place
    !$acc parallel
    place = 3
    !$acc end parallel
  end subroutine

  subroutine add_up(row)
    !$acc routine vector
    real :: row(50), part
    integer :: j
    part = 0
    !$acc loop vector reduction(max:part)
    do j = 1, 50
      part = part + row(j)
    end do
    row(1) = part
  end subroutine
end program
