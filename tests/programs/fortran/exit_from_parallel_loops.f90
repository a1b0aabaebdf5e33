! A loop that a jump may leave runs in order, and once, however many gangs its neighbours could use.
! expect: warning line=17 word=one gang
program exit_from_parallel_loops
  implicit none
  integer, parameter :: n = 600
  integer :: a(n), b(n), first(n), i, j, last

  a = 0
  b = 0
  last = 0
  !$acc parallel num_gangs(8) copy(a, b, last)
  !$acc loop gang vector reduction(max:last)
  do i = 1, n
    a(i) = a(i) + 1
    if (i * i > 100) then
      last = i
      exit
    end if
  end do
  !$acc loop gang
  do i = 1, n
    b(i) = b(i) + i
  end do
  !$acc end parallel
  if (last /= 11 .or. any(a(:11) /= 1) .or. any(a(12:) /= 0) .or. any(b /= [(i, i = 1, n)])) error stop 1

  !$acc parallel copy(a, b)
  !$acc loop gang
  do while (a(n) < 3)
    a(n) = a(n) + 1
    a(1) = a(1) + 1
  end do
  !$acc loop gang
  do i = 1, n
    b(i) = b(i) + i
  end do
  !$acc end parallel
  if (a(1) /= 4 .or. any(b /= [(2 * i, i = 1, n)])) error stop 2

  !$acc parallel loop gang copyin(b) copyout(first)
  do j = 1, n
    !$acc loop vector
    do i = 1, n
      if (b(i) >= j) exit
    end do
    first(j) = i
  end do
  if (any(first /= [((j + 1) / 2, j = 1, n)])) error stop 3
end program
