! In `do concurrent` an iteration reads what it has set, and what just one iteration sets is there afterwards.
! flags: -stdpar=gpu
module workspace
  implicit none
  type :: pair
    real(8) :: sides(2)
    real(8), allocatable :: w(:)
  end type
  real(8) :: held
  type(pair) :: state
contains
  subroutine with_dummies(x, work, r, m, last)
    real(8) :: x(:, :), work(:), r(:), last
    integer :: m, i, k
    real(8) :: automatic(m)
    do concurrent (i = 1:size(r))
      do k = 1, m
        work(k) = x(k, i)
        automatic(k) = 1
      end do
      held = work(1 + mod(i, m))
      last = held * 2
      r(i) = sum(work * automatic) + last
    end do
  end subroutine
end module

program concurrent_sharing
  use workspace
  implicit none
  integer, parameter :: n = 2000
  real(8) :: x(3, n), r(n), d(3), found(3), preset(3), work(3), last, total, most, grid(5, n), column(5)
  character(4) :: word
  integer :: i, j, k, place, bumped
  logical :: is_negative

  x = reshape([(i, i, i, i = 1, n)], [3, n])
  preset = 10
  found = 0
  place = 0
  bumped = 3
  total = 0
  most = 0
  is_negative = .false.
  do concurrent (i = 1:n) reduce(+:total) reduce(max:most)
    d = x(:, i) - 1
    preset(1 + mod(i, 1)) = i
    word = achar(65 + mod(i, 26))
    r(i) = d(1 + mod(i, 3)) + sum(preset) + iachar(word(1:1))
    if (x(1, i) > n - 0.5) then
      is_negative = .true.
      place = i
      do k = 1, 3
        found(k) = k
      end do
      r(i) = r(i) + found(1 + mod(i, 3)) - 3
    end if
    if (i == 5) bumped = 2 * bumped + 1
    total = total + 1
    if (x(2, i) > most) most = x(2, i)
  end do
  if (any(r /= [(2 * i + 84 + mod(i, 26), i = 1, n)])) error stop 1
  if (.not. is_negative .or. place /= n .or. any(found /= [1, 2, 3]) .or. bumped /= 7) error stop 2
  if (total /= n .or. most /= n) error stop 3

  call with_dummies(x, work, r, 3, last)
  if (any(r /= [(5 * i, i = 1, n)])) error stop 4
  call with_dummies(x(:, 7:7), work, r(1:1), 3, last)
  if (last /= 14 .or. held /= 7 .or. any(work /= 7)) error stop 5

  allocate(state%w(4))
  do concurrent (i = 1:n, j = 1:5)
    state%sides = [i, j]
    state%w(:) = j
    grid(j, i) = state%sides(1 + mod(j, 2)) + sum(state%w)
  end do
  if (any(grid(2, :) /= [(i + 8, i = 1, n)]) .or. any(grid(3, :) /= 15)) error stop 6

  do concurrent (i = 1:n) local(work)
    do concurrent (j = 1:5)
      d = [i, j, 0]
      work = j
      column(j) = d(1 + mod(j, 2)) + work(1 + mod(i, 3))
    end do
    r(i) = sum(column)
  end do
  if (any(r /= [(2 * i + 24, i = 1, n)])) error stop 7

  preset = 1
  !$acc parallel loop
  do concurrent (i = 1:n) local_init(preset, bumped)
    preset(1 + mod(i, 3)) = preset(1 + mod(i, 3)) + i
    bumped = bumped + 1
    d = preset
    r(i) = d(1 + mod(i, 3)) + sum(preset) + bumped
  end do
  if (any(r /= [(2 * i + 12, i = 1, n)]) .or. any(preset /= 1)) error stop 8
end program
