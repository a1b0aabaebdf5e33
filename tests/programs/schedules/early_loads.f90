! Loads go ahead of stores to other planes, but not where a stride of zero makes the planes one.
! flags: -O2
module planes
  implicit none
contains
  pure function turned(v)
    !$acc routine seq
    integer, intent(in) :: v(:)
    integer :: turned(size(v))
    turned = v(size(v):1:-1) + 1
  end function

  subroutine mix(n, pitch, u, table)
    integer, intent(in) :: n, pitch
    integer, intent(inout) :: u(5 * n), table(:, :)
    integer :: i
    !$acc parallel loop copy(u)
    do i = 1, n
      u(i) = u(i) + 1
      u(i + pitch) = 2 * u(i + pitch) + u(i)
      u(i + 2 * pitch) = 3 * u(i + 2 * pitch) - u(i + pitch)
      u(i + 3 * pitch) = u(i + 3 * pitch) + u(i) * u(i + 2 * pitch)
      u(i + 4 * pitch) = 3 * u(i + 4 * pitch) - u(i + 3 * pitch)
    end do
    ! The function's result has a length that only the launch knows.
    !$acc parallel loop copy(table)
    do i = 1, n
      table(:, i) = turned(table(:, i)) * [1, 2, i]
    end do
  end subroutine
end module

program main
  use planes
  implicit none
  integer, parameter :: n = 700
  integer :: u(5 * n), want(5 * n), table(3, n), pitch, i
  do pitch = 0, n, n
    u = [(mod(i * i, 31), i = 1, 5 * n)]
    table = reshape(u, [3, n])
    want = u
    call mix(n, pitch, u, table)
    do i = 1, n
      if (any(table(:, i) /= (want(3 * i:3 * i - 2:-1) + 1) * [1, 2, i])) error stop 1
    end do
    associate (a => want(1:n), b => want(1 + pitch:n + pitch), c => want(1 + 2 * pitch:n + 2 * pitch))
      if (pitch == 0) then
        a = 6 * (a + 1)
        a = 2 * (a + a * a)
      else
        a = a + 1
        b = 2 * b + a
        c = 3 * c - b
        want(3 * n + 1:4 * n) = want(3 * n + 1:4 * n) + a * c
        want(4 * n + 1:) = 3 * want(4 * n + 1:) - want(3 * n + 1:4 * n)
      end if
    end associate
    if (any(u /= want)) error stop 2
  end do
end program
