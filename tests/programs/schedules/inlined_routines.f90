! Vector routines and array syntax join the loops of the kernel that calls them.
! flags: -O2
! info: 16, Each lane keeps to its own column
! info: 29, Each lane keeps to its own column
! info: 78, Each lane keeps to its own column
module scheme
  implicit none
contains
  subroutine relax(old, new)
    !$acc routine vector
    integer, intent(in) :: old(:, :)
    integer, intent(out) :: new(:, :)
    integer :: i, k
    !$acc loop vector collapse(2)
    do k = 1, size(old, 2)
      do i = 1, size(old, 1)
        new(i, k) = mod(3 * old(i, k) + k, 101)
      end do
    end do
  end subroutine

  subroutine fall(n, levels, t, rain)
    !$acc routine vector
    integer, intent(in) :: n, levels, t(n, levels)
    integer, intent(out) :: rain(n, levels)
    integer :: wet(n, levels), above(n), i, k
    call relax(t, wet)
    do k = 1, levels
      if (k == 1) above = 0
      !$acc loop vector
      do i = 1, n
        above(i) = above(i) / 2 + wet(i, k)
        rain(i, k) = above(i)
      end do
    end do
  end subroutine

  ! One lane's store must reach the others, and the caller.
  subroutine survey(n, row, found, total)
    !$acc routine vector
    integer, intent(in) :: n, row(n)
    integer, intent(inout) :: found, total
    integer :: i
    !$acc loop vector reduction(+:total)
    do i = 1, n
      if (row(i) == 7) found = 1
      total = total + row(i)
    end do
  end subroutine

  subroutine shift(n, old, new)
    !$acc routine seq
    integer, intent(in) :: n, old(n)
    integer, intent(out) :: new(n)
    new = old(n:1:-1) + 1
  end subroutine

  subroutine run(n, used, levels, blocks, t, rain, marks)
    integer, intent(in) :: n, used, levels, blocks
    integer, intent(inout) :: t(n, levels, blocks), rain(n, levels, blocks), marks(blocks)
    integer :: work(n, levels), b, i, k, found, total
    !$acc data copy(t, rain, marks)
    !$acc parallel loop gang
    do b = 1, blocks
      call fall(n, levels, t(:, :, b), rain(:, :, b))
    end do
    !$acc parallel loop gang
    do b = 1, blocks
      call relax(rain(:, :, b), t(:, :, b))
      call relax(t(:, :, b), rain(:, :, b))
      call relax(rain(:, :, b), t(:, :, b))
    end do
    !$acc parallel loop gang private(work)
    do b = 1, blocks
      work = t(:, :, b) - rain(:, :, b)
      do k = 2, levels
        !$acc loop vector
        do i = 1, used
          rain(i, k, b) = work(i, k) * work(i, k - 1)
        end do
      end do
    end do
    !$acc parallel loop gang private(found, total)
    do b = 1, blocks
      found = 0
      total = 0
      call survey(n, t(:, 1, b), found, total)
      marks(b) = 2 * total + found
    end do
    ! What one call reads as `old`, the next writes as `new`.
    !$acc parallel loop
    do b = 1, blocks
      do k = 1, 5
        call shift(n, t(:, 1 + mod(k, 2), b), t(:, 2 - mod(k, 2), b))
      end do
      call shift(n, t(:, 3, b), rain(:, 3, b))
      call shift(n, rain(:, 3, b), t(:, 3, b))
      call shift(n, t(:, 3, b), rain(:, 3, b))
    end do
    !$acc end data
  end subroutine
end module

program main
  use scheme
  implicit none
  integer, parameter :: n = 37, levels = 11, blocks = 9
  integer :: t(n, levels, blocks, 2), rain(n, levels, blocks, 2), marks(blocks, 2), used, i, b
  do used = n - 5, n, 5
    t(:, :, :, 1) = reshape([(mod(i * i, 97), i = 1, n * levels * blocks)], [n, levels, blocks])
    t(:, :, :, 2) = t(:, :, :, 1)
    call run(n, used, levels, blocks, t(:, :, :, 1), rain(:, :, :, 1), marks(:, 1))
    call by_hand(t(:, :, :, 2), rain(:, :, :, 2), marks(:, 2))
    if (any(t(:, :, :, 1) /= t(:, :, :, 2)) .or. any(rain(:, :, :, 1) /= rain(:, :, :, 2))) error stop 1
    if (any(marks(:, 1) /= marks(:, 2))) error stop 2
  end do
contains
  subroutine by_hand(t, rain, marks)
    integer :: t(:, :, :), rain(:, :, :), marks(:), work(n, levels), k
    do b = 1, blocks
      work = next(t(:, :, b))
      do k = 2, levels
        work(:, k) = work(:, k - 1) / 2 + work(:, k)
      end do
      rain(:, :, b) = next(next(work))
      t(:, :, b) = next(rain(:, :, b))
      work = t(:, :, b) - rain(:, :, b)
      rain(:used, 2:, b) = work(:used, 2:) * work(:used, :levels - 1)
      marks(b) = 2 * sum(t(:, 1, b)) + merge(1, 0, any(t(:, 1, b) == 7))
      t(:, 1, b) = t(n:1:-1, 2, b) + 5
      t(:, 2:3, b) = t(:, 2:3, b) + spread([4, 2], 1, n)
      rain(:, 3, b) = t(n:1:-1, 3, b) + 1
    end do
  end subroutine

  function next(old)
    integer :: old(n, levels), next(n, levels), k
    next = mod(3 * old + spread([(k, k = 1, levels)], 1, n), 101)
  end function
end program
