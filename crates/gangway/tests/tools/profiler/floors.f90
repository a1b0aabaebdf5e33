program floors
  implicit none
  type grid
    integer :: rows, columns
    real(8), allocatable :: old(:, :), new(:, :)
  end type
  type(grid) :: g
  integer :: i, j, depth(512)
  g%rows = 256; g%columns = 512
  allocate(g%old(512, 512), g%new(512, 2048), source=1d0)
  !$acc enter data copyin(g, g%old) create(g%new)
  !$acc parallel loop collapse(2) present(g)
  do j = 1, g%columns
    do i = 1, g%rows
      g%new(i, j) = 2 * g%old(i, j) + 1
    end do
  end do
  !$acc parallel loop gang present(g)
  do i = 1, 512
    !$acc loop vector
    do j = 1, 2048
      g%new(i, j) = i
    end do
  end do
  !$acc enter data create(depth)
  !$acc parallel loop present(depth)
  do i = 1, 512
    depth(i) = 30
  end do
  !$acc parallel loop present(g, depth)
  do i = 1, 512
    !$acc loop seq
    do j = 2, depth(i) + 1
      g%new(i, j) = g%new(i, j - 1) + 1
    end do
  end do
end program
