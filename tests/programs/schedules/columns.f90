! Vector loops whose lanes keep to their own columns become one, and those whose lanes look at each other do not.
! info: 17, Each lane keeps to its own column
! info: 24, Each lane keeps to its own column
! info: 76, Each lane keeps to its own column
! no-info: 44, Each lane keeps
module soil
  implicit none
contains
  subroutine drain(first, last, width, layers, rain, water)
    !$acc routine vector
    integer, intent(in) :: first, last, width, layers
    integer, intent(in) :: rain(width)
    integer, intent(inout) :: water(width, layers)
    integer :: room(width, layers), flow(width), kinds(width, 2), below(width, 0:layers), i, k
    do k = 1, layers
      !$acc loop vector
      do i = first, last
        room(i, k) = 10 * k - water(i, k)
        flow(i) = rain(i); kinds(i, 1) = i; kinds(i, 2) = 1; below(i, 0) = 0
      end do
    end do
    do k = 1, layers
      !$acc loop vector
      do i = first, last
        below(i, k) = below(i, k - 1) + min(room(i, k), flow(i)) + kinds(i, 2)
        flow(i) = flow(i) / 2 + mod(kinds(i, 1), 3)
      end do
    end do
    do k = layers, 1, -1
      !$acc loop vector
      do i = first, last
        water(i, k) = below(i, layers + 1 - k)
      end do
    end do
  end subroutine

  subroutine shift(width, layers, water)
    !$acc routine vector
    integer, intent(in) :: width, layers
    integer, intent(inout) :: water(width, layers)
    integer :: i, k
    do k = 2, layers
      !$acc loop vector
      do i = 2, width
        water(i, k) = water(i, k) + water(i - 1, k - 1)
      end do
    end do
  end subroutine
end module

program columns
  use soil
  implicit none
  integer, allocatable :: water(:, :, :), want(:, :, :), rain(:, :)
  integer :: width, layers, b, i, k
  width = 70 + command_argument_count()
  layers = 11 + command_argument_count()
  water = reshape([(mod(7 * i, 23), i = 1, width * layers * 5)], [width, layers, 5])
  rain = reshape([(mod(5 * i, 41), i = 1, width * 5)], [width, 5])
  want = water
  do b = 1, 5
    call drain(b, width - b, width, layers, rain(:, b), want(:, :, b))
    call shift(width, layers, want(:, :, b))
  end do
  !$acc parallel loop gang copy(water) copyin(rain)
  do b = 1, 5
    call drain(b, width - b, width, layers, rain(:, b), water(:, :, b))
    call shift(width, layers, water(:, :, b))
  end do
  if (any(water /= want)) error stop 1

  !$acc parallel copy(water)
  !$acc loop seq
  do k = 2, layers
    !$acc loop gang vector
    do i = 3, width
      water(i, k, 2) = water(i, k, 2) + mod(water(i, k - 1, 2), 100)
    end do
  end do
  !$acc end parallel
  do k = 2, layers
    want(3:, k, 2) = want(3:, k, 2) + mod(want(3:, k - 1, 2), 100)
  end do
  if (any(water /= want)) error stop 2
end program
