! A reduction that is also private, formats that lack commas, and other slips in directives.
! expect: warning line=8 word=private
program loose
  implicit none
  integer :: i, twice, total, most
  character(24) :: line
  total = 5; most = 0
  !$acc parallel loop private(twice, Total) reduction(+:total) private(most) reduction(max:most)
  do i = 1, 100
    twice = 2 * i
    total = total + twice
    most = max(most, twice)
  end do
  if (total /= 10105 .or. most /= 200) error stop 'reduction'
  if (most > 0) write (line, '(F4.1 2I2, 1 0X, A)') 1.5, 3, 4, 'x1 2y'
  if (line /= ' 1.5 3 4          x1 2y') error stop 'format'
  call stray_name
  call put_attributes(100)
end program

subroutine stray_name
  total = 1
  !$acc data create(total)
  !$acc update device(total, left_behind)
  !$acc serial present(total)
  total = total + 1
  !$acc end serial
  !$acc update self(total)
  !$acc end data
  if (total /= 2) error stop 'update'
end subroutine

! The name ends as CUDA Fortran's prefix does.
subroutine put_attributes(n)
  integer :: n, i, place, count, total, seen(n)
  count = 0; total = 0; seen = 0
  !$acc kernels
  !$acc loop reduction(total)
  do i = 1, n
    total = total + i
  end do
  !$accend kernels
  !$acc parallel loop collapse(2) copy(count) private(place)
  do i = 1, n / 2
    !$acc loop vector
    do j = 0, 1
      !$acc atomic capture
      place = count
      count = place + 1
      !$acc end atomic
      seen(place + 1) = 2 * i - j
    end do
  end do
  if (total /= 5050 .or. count /= n .or. sum(seen) /= 5050) error stop 'slips'
end subroutine
