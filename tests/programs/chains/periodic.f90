! Halos that are filled from the other end are part of a pass, with arrays in derived types and halos in array syntax. So are
! those of a channel. Ghost cells end as the source leaves them. A step that fills too few of them runs loop by loop.
! env: GW_CHAIN_CELLS=4096
! devices: emu nvidia
! unchecked: the checker turns chains off
! info: Chain of lines 19, 20, 21, 22, 31, 37, 3 steps in a pass
! count: launch=201
module grids
  implicit none
  logical :: on
  type :: field
    integer :: nx, ny
    integer, allocatable :: now(:, :), flux(:, :)
  end type
contains
  subroutine wrap(a, nx, ny)
    integer :: a(0:, 0:), nx, ny
    !$acc kernels present(a) if(on)
    a(0, 1:ny) = a(nx, 1:ny)
    a(nx + 1, 1:ny) = a(1, 1:ny)
    a(:, 0) = a(:, ny)
    a(:, ny + 1) = a(:, 1)
    !$acc end kernels
  end subroutine

  subroutine torus(f, steps, rows)
    type(field) :: f
    integer :: steps, rows, step, i, j
    do step = 1, steps
      call wrap(f%now, f%nx, rows)
      !$acc parallel loop collapse(2) present(f) if(on)
      do j = 1, f%ny
        do i = 0, f%nx
          f%flux(i, j) = iand(3 * f%now(i, j - 1) + f%now(i + 1, j + 1), 65535)
        end do
      end do
      !$acc parallel loop collapse(2) present(f) if(on)
      do j = 1, f%ny
        do i = 1, f%nx
          f%now(i, j) = iand(f%now(i, j) + 5 * f%flux(i, j) + f%flux(i - 1, j) + i, 65535)
        end do
      end do
    end do
  end subroutine

  subroutine channel(a, b, nx, ny, steps)
    integer :: nx, ny, steps, step, i, j
    integer :: a(0:nx + 1, 0:ny + 1), b(0:nx + 1, 0:ny + 1)
    do step = 1, steps
      !$acc kernels present(a, b) if(on)
      a(0, 1:ny) = a(nx, 1:ny)
      a(nx + 1, 1:ny) = a(1, 1:ny)
      a(:, 0) = a(:, 1)
      a(:, ny + 1) = a(:, ny)
      b(1:nx, 1:ny) = a(0:nx - 1, 0:ny - 1) + 3 * a(2:nx + 1, 1:ny) + 7 * a(1:nx, 2:ny + 1)
      a(1:nx, 1:ny) = iand(b(1:nx, 1:ny), 65535)
      !$acc end kernels
    end do
  end subroutine

  function simulate(device) result(all)
    logical :: device
    integer, allocatable :: all(:)
    type(field) :: f
    integer :: k
    on = device
    f%nx = 150
    f%ny = 70
    allocate(f%now(0:151, 0:71), f%flux(0:151, 0:71))
    f%now(:, :) = reshape([(mod(k * 7919, 65521), k = 1, size(f%now))], shape(f%now))
    f%flux = 1
    !$acc data copyin(f) copy(f%now, f%flux) if(on)
    call torus(f, 11, f%ny)
    !$acc update self(f%now, f%flux) if(on)
    all = [f%now, f%flux]
    call channel(f%now, f%flux, f%nx, f%ny, 11)
    !$acc update self(f%now, f%flux) if(on)
    all = [all, f%now, f%flux]
    call torus(f, 4, f%ny - 1)
    !$acc end data
    all = [all, f%now, f%flux]
  end function
end module

program periodic
  use grids
  integer, allocatable :: wanted(:)
  wanted = simulate(.false.)
  if (any(simulate(.true.) /= wanted)) error stop
end program
