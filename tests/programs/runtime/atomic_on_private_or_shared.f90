! One atomic statement gets a lane's own array in some calls, and an array that all lanes share in others.
module bins
contains
  recursive subroutine bump(counts, k, times, before)
    !$acc routine seq
    integer :: counts(4), k, times, before, seen
    if (times > 1) call bump(counts, k, times - 1, before)
    !$acc atomic capture
    before = counts(k)
    counts(k) = counts(k) + 1
    !$acc end atomic
    !$acc atomic read
    seen = counts(k)
    if (seen <= before) stop 3
  end subroutine
end module

program atomic_on_private_or_shared
  use bins
  integer :: everyones(4), own(4), found(200), before, i
  everyones = 0
  !$acc parallel loop gang vector private(own, before) copy(everyones) copyout(found)
  do i = 1, 200
    own = i
    call bump(everyones, mod(i, 4) + 1, 2, before)
    call bump(own, mod(i, 4) + 1, 3, before)
    !$acc atomic update
    own(mod(i + 1, 4) + 1) = own(mod(i + 1, 4) + 1) * 2
    found(i) = sum(own) + before
  end do
  if (any(everyones /= 100) .or. any(found /= [(6 * i + 5, i = 1, 200)])) stop 1
end program
