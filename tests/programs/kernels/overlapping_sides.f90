! `where` and `forall` that read what they assign are parallel, and give what the host does.
! no-info: each iteration computes a scalar
program overlapping_sides
  implicit none
  real(8), allocatable :: cube(:, :, :)

  call check(131, 9)
  call check(1, 1)
  call check(0, 4)
  call check(4, 0)
contains
  subroutine check(n, m)
    integer, intent(in) :: n, m
    real(8) :: grids(n, m, 3, 2), rows(n, 2)
    real(8), allocatable :: want(:, :, :)
    integer :: i

    grids(:, :, :, 1) = reshape([(mod(i * 37, 1009) - 500, i = 1, 3 * n * m)], [n, m, 3])
    grids(:, :, :, 2) = grids(:, :, :, 1)
    rows = spread([(mod(i * 11, 97) - 30, i = 1, n)], 2, 2)
    cube = grids(:, :, :, 1)
    call on_host(n, m, grids(:, :, 1, 1), grids(:, :, 2, 1), rows(:, 1), grids(::2, :, 3, 1))
    want = cube
    cube = grids(:, :, :, 2)
    call on_device(n, m, grids(:, :, 1, 2), grids(:, :, 2, 2), rows(:, 2), grids(::2, :, 3, 2))
    if (any(grids(:, :, :, 1) /= grids(:, :, :, 2))) error stop 1
    if (any(rows(:, 1) /= rows(:, 2)) .or. any(cube /= want)) error stop 2
  end subroutine

  subroutine on_host(n, m, a, b, c, strided)
    integer :: n, m, i, j
    real(8) :: a(n, m), b(n, m), c(n), strided(:, :)
    include 'parts/overlapping_sides.inc'
  end subroutine

  subroutine on_device(n, m, a, b, c, strided)
    integer :: n, m, i, j
    real(8) :: a(n, m), b(n, m), c(n), strided(:, :)
    !$acc kernels
    include 'parts/overlapping_sides.inc'
    !$acc end kernels
  end subroutine
end program
