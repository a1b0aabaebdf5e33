! The parts of one array are fields of a chain: time levels that go round, and components with halos and walls.
! env: GW_CHAIN_CELLS=1024
! devices: emu nvidia
! unchecked: the checker turns chains off
! count: launch=64
program levels
  implicit none
  integer :: n = 40, k
  integer, allocatable :: wanted(:, :, :), got(:, :, :)

  wanted = reshape([(mod(k * 7919, 1009), k = 1, 3 * (n + 2)**2)], [n + 2, n + 2, 3])
  got = wanted
  call leapfrog(.false., n, wanted)
  call leapfrog(.true., n, got)
  call mix(.false., n, wanted)
  call mix(.true., n, got)
  if (any(got /= wanted)) error stop 'the chains differ'
contains
  subroutine leapfrog(on, n, p)
    logical, intent(in) :: on
    integer, intent(in) :: n
    integer, intent(inout) :: p(0:n + 1, 0:n + 1, 3)
    integer :: i, j, step, old, now, new

    old = 1; now = 2; new = 3
    !$acc data copy(p) if(on)
    do step = 1, 8
      !$acc parallel loop collapse(2) if(on)
      do j = 1, n
        do i = 1, n
          p(i, j, new) = iand(p(i, j, old) + 3 * p(i - 1, j, now) + p(i, j + 1, now), 65535)
        end do
      end do
      !$acc parallel loop if(on)
      do i = 1, n
        p(i, n + 1, new) = p(i, n, new)
      end do
      i = old; old = now; now = new; new = i
    end do
    !$acc end data
  end subroutine

  subroutine mix(on, n, q)
    logical, intent(in) :: on
    integer, intent(in) :: n
    integer, intent(inout) :: q(0:n + 1, 0:n + 1, 2)
    integer :: r(0:n + 1, 0:n + 1, 2), i, j, k, step

    !$acc data copy(q) create(r) if(on)
    do step = 1, 8
      !$acc parallel loop collapse(2) if(on)
      do k = 1, 2
        do j = 1, n
          q(0, j, k) = q(n, j, k)
          q(n + 1, j, k) = q(1, j, k)
        end do
      end do
      !$acc parallel loop if(on)
      do i = 1, n
        q(i, 0, 1) = q(i, 1, 1)
        q(i, 0, 2) = -q(i, 1, 2)
      end do
      !$acc parallel loop collapse(2) if(on)
      do j = 1, n
        do i = 1, n
          r(i, j, :) = q(i + 1, j, :) + q(i, j - 1, :) + q(i - 1, j, 1)
        end do
      end do
      !$acc parallel loop collapse(2) if(on)
      do j = 1, n
        do i = 1, n
          q(i, j, :) = iand(q(i, j, :) + r(i, j, :), 65535)
        end do
      end do
    end do
    !$acc end data
  end subroutine
end program
