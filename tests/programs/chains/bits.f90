! A product that a loop stores and reads back is rounded alike in a chain and in the loop's own kernel. The chain's arrays
! are pointers, and sections of a cell's components, which may overlap, are assigned ahead of it.
! env: GW_CHAIN_CELLS=2048
! devices: emu nvidia
! unchecked: the checker turns chains off
! info: kept on chip: r
! count: launch=26
program bits
  implicit none
  integer :: n = 60, k
  real(8), pointer, contiguous, dimension(:, :, :) :: q, r, apart

  allocate(q(3, 0:n + 1, n), r(3, 0:n + 1, n), apart(3, 0:n + 1, n))
  q = reshape([(mod(k * 7919, 1009) / 1009d0, k = 1, size(q))], shape(q))
  apart = q
  !$acc data copy(q, apart) create(r)
  do k = 1, 4
    call halo(n, q)
    call rate(n, q, r)
    call advance(n, q, r)
  end do
  do k = 1, 4
    call halo(n, apart)
    call rate(n, apart, r)
    !$acc update self(r(:, 1, 1))
    call advance(n, apart, r)
  end do
  !$acc end data
  if (any(q /= apart)) error stop 'the bits differ'

  !$acc data copy(q)
  call halo(n, q)
  !$acc end data
  if (any(q(:, 0, :) /= apart(:, n, :)) .or. any(q(2:3, n + 1, :) /= apart(2:1:-1, n + 1, :))) error stop 'the halo differs'
contains
  subroutine halo(n, q)
    integer :: n, j
    real(8) :: q(3, 0:n + 1, n)
    !$acc parallel loop present(q)
    do j = 1, n
      q(:, 0, j) = q(:, n, j)
      q(2:3, n + 1, j) = q(2:1:-1, n + 1, j)
    end do
  end subroutine

  subroutine rate(n, q, r)
    integer :: n, i, j, m
    real(8), dimension(3, 0:n + 1, n) :: q, r
    !$acc parallel loop collapse(2) present(q, r)
    do j = 1, n
      do i = 1, n
        do m = 1, 3
          r(m, i, j) = 0.3d0 * (q(m, i - 1, j) + q(m, i + 1, j))
        end do
        r(1, i, j) = r(1, i, j) - 0.7d0 * q(2, i + 1, j)
        r(2, i, j) = r(2, i, j) - q(1, i - 1, j)
      end do
    end do
  end subroutine

  subroutine advance(n, q, r)
    integer :: n
    real(8), dimension(3, 0:n + 1, n) :: q, r
    !$acc kernels present(q, r)
    q(:, 1:n, :) = q(:, 1:n, :) - r(:, 1:n, :)
    !$acc end kernels
  end subroutine
end program
