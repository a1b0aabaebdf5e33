! A subscript that comes from data does not keep the loops of the other dimensions from running in parallel.
! Where the iterations do meet, they stay in order.
! info: 18, !$acc loop gang
! info: 22, !$acc loop gang
! info: 31, !$acc loop gang
! info: 40, !$acc loop gang
! info: 47, Loop is sequential
! info: Loop is sequential: `flat`
module ocean
  integer, parameter :: nx = 37, ny = 11, nz = 9
  integer :: bottom(nx, ny), east(nx)
contains
  subroutine mix(a, levels_first, levels_between, flat, old, new)
    integer, allocatable :: a(:, :, :)
    integer :: levels_first(:, :, :), levels_between(nx, nz, ny, 2), old, new, i, j, k
    integer :: flat(0:*)
    !$acc kernels copy(flat(0:nx * ny + nz))
    do j = 1, ny
      do i = 1, nx
        a(i, j, bottom(i, j)) = a(i, j, bottom(i, j) - 1) + i
    end do; end do
    do j = 1, ny
      do i = 1, nx
        k = 1
        do while (mod(levels_first(k, i, j), 5) /= 0 .and. k < bottom(i, j))
          levels_first(k, i, j) = levels_first(k + 1, i, j) - 1
          k = k + 1
        end do
        levels_first(k, i, j) = j
    end do; end do
    do j = 1, ny
      do i = 1, nx
        do k = bottom(i, j), 2, -1
          levels_between(i, k - 1, j, old) = levels_between(i, k - 1, j, old) + levels_between(i, k, j, old)
        end do
    end do; end do
    !$acc end kernels
    ! The two time levels may be one.
    !$acc kernels
    do j = 1, ny
      do i = 1, nx
        levels_between(i, 1, j, new) = levels_between(east(i), 1, j, old) + 1
    end do; end do
    !$acc end kernels
    !$acc kernels copy(flat(0:nx * ny + nz))
    ! These meet: the first in the next row, and the second past the end of a row that is no dimension.
    do j = 2, ny
      do i = 1, nx
        a(i, j, bottom(i, j)) = a(i, j - 1, bottom(i, j - 1)) + 1
    end do; end do
    !$acc end kernels
    !$acc kernels copy(flat(0:nx * ny + nz))
    do j = 0, ny - 1
      flat(int(j, 8) * 2 + bottom(1, j + 1)) = flat(int(j, 8) * 2 + bottom(2, j + 1)) * 3 + j
    end do
    !$acc end kernels
  end subroutine

  subroutine mix_in_order(a, levels_first, levels_between, flat, old, new)
    integer, allocatable :: a(:, :, :)
    integer :: levels_first(:, :, :), levels_between(nx, nz, ny, 2), flat(0:*), old, new, i, j, k
    do j = 1, ny
      do i = 1, nx
        a(i, j, bottom(i, j)) = a(i, j, bottom(i, j) - 1) + i
        do k = 1, bottom(i, j) - 1
          if (mod(levels_first(k, i, j), 5) == 0) exit
          levels_first(k, i, j) = levels_first(k + 1, i, j) - 1
        end do
        levels_first(k, i, j) = j
        levels_between(i, :bottom(i, j), j, old) = [(sum(levels_between(i, k:bottom(i, j), j, old)), k = 1, bottom(i, j))]
      end do
      do i = 1, nx
        levels_between(i, 1, j, new) = levels_between(east(i), 1, j, old) + 1
      end do
      k = 2 * (j - 1)
      flat(k + bottom(1, j)) = flat(k + bottom(2, j)) * 3 + j - 1
    end do
    do j = 2, ny; do i = 1, nx
      a(i, j, bottom(i, j)) = a(i, j - 1, bottom(i, j - 1)) + 1
    end do; end do
  end subroutine
end module

program subscripts_from_data
  use ocean
  implicit none
  integer, allocatable :: a(:, :, :), right_a(:, :, :)
  integer, dimension(2 * nz, nx, ny) :: b, right_b
  integer, dimension(nx, nz, ny, 2) :: c, right_c
  integer, dimension(0:nx * ny + nz) :: d, right_d
  integer :: i, step

  bottom = reshape([(2 + mod(i * i, nz - 1), i = 1, nx * ny)], shape(bottom))
  east = [(modulo(i - 2, nx) + 1, i = 1, nx)]
  allocate (a(-1:nx + 1, ny, 0:nz))
  a(:, :, :) = reshape([(mod(i * 7, 101), i = 1, size(a))], shape(a))
  b = reshape([(mod(i * 11, 97), i = 1, size(b))], shape(b))
  c = reshape([(mod(i * 13, 89), i = 1, size(c))], shape(c))
  d = [(i, i = 0, nx * ny + nz)]
  right_a = a; right_b = b; right_c = c; right_d = d
  do step = 1, 2
    call mix(a, b(::step, :, :), c, d, 1, step)
    call mix_in_order(right_a, right_b(::step, :, :), right_c, right_d, 1, step)
  end do
  call mix(a, b(nz:1:-1, :, ny:1:-1), c, d, 2, 1)
  call mix_in_order(right_a, right_b(nz:1:-1, :, ny:1:-1), right_c, right_d, 2, 1)
  if (any(a /= right_a) .or. any(b /= right_b) .or. any(c /= right_c) .or. any(d /= right_d)) error stop
end program
