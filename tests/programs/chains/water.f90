! A shallow-water step in many procedures, with walls, components in a last index and a time step from a reduction, runs as
! two kernels. It gives the results of the same loops on the host, in its work arrays too.
! flags: -gpu=nofma
! env: GW_CHAIN_CELLS=8192
! devices: emu nvidia
! unchecked: the checker turns chains off
! info: kept on chip: u, v, flux
! info: and stores nothing
! count: launch=41
module water
  implicit none
  logical :: on
  type :: basin
    integer :: nx, ny
    real(8), allocatable :: h(:, :), hu(:, :), hv(:, :), u(:, :), v(:, :), f(:, :, :), g(:, :, :)
  end type
contains
  subroutine speeds(h, hu, hv, u, v)
    real(8), intent(in), dimension(:, :) :: h, hu, hv
    real(8), intent(out), dimension(:, :) :: u, v
    integer :: i, j
    !$acc kernels default(present) if(on)
    do j = 1, size(h, 2)
      do i = 1, size(h, 1)
        u(i, j) = hu(i, j) / h(i, j)
        v(i, j) = hv(i, j) / h(i, j)
      end do
    end do
    !$acc end kernels
  end subroutine

  real(8) function fastest(nx, ny, h, u, v)
    integer, intent(in) :: nx, ny
    real(8), intent(in), dimension(0:nx + 1, 0:ny + 1) :: h, u, v
    integer :: i, j
    fastest = 0
    !$acc parallel loop collapse(2) reduction(max:fastest) default(present) if(on)
    do j = 1, ny
      do i = 1, nx
        fastest = max(fastest, abs(u(i, j)) + abs(v(i, j)) + sqrt(h(i, j)))
      end do
    end do
  end function

  subroutine across(nx, ny, h, hu, hv, u, flux)
    integer, intent(in) :: nx, ny
    real(8), intent(in), dimension(0:nx + 1, 0:ny + 1) :: h, hu, hv, u
    real(8), intent(out) :: flux(0:nx, ny, 3)
    integer :: i, j
    !$acc parallel loop gang default(present) if(on)
    do j = 1, ny
      !$acc loop vector
      do i = 0, nx
        flux(i, j, 1) = hu(i, j) + hu(i + 1, j) - 2 * (h(i + 1, j) - h(i, j))
        flux(i, j, 2) = u(i, j) * hu(i, j) + u(i + 1, j) * hu(i + 1, j) + (h(i, j)**2 + h(i + 1, j)**2) / 2
        flux(i, j, 3) = merge(hv(i, j), hv(i + 1, j), u(i, j) > 0) * u(i, j)
      end do
    end do
  end subroutine

  subroutine along(nx, ny, h, hu, hv, v, flux)
    integer, intent(in) :: nx, ny
    real(8), intent(in), dimension(0:nx + 1, 0:ny + 1) :: h, hu, hv, v
    real(8), intent(out) :: flux(nx, 0:ny, 3)
    integer :: i, j
    !$acc parallel loop collapse(2) default(present) if(on)
    do j = 0, ny
      do i = 1, nx
        flux(i, j, 1) = hv(i, j) + hv(i, j + 1) - 2 * (h(i, j + 1) - h(i, j))
        flux(i, j, 2) = merge(hu(i, j), hu(i, j + 1), v(i, j) > 0) * v(i, j)
        flux(i, j, 3) = v(i, j) * hv(i, j) + v(i, j + 1) * hv(i, j + 1) + (h(i, j)**2 + h(i, j + 1)**2) / 2
      end do
    end do
  end subroutine

  subroutine advance(nx, ny, dt, f, g, h, hu, hv)
    integer, intent(in) :: nx, ny
    real(8), intent(in) :: dt, f(0:nx, ny, 3), g(nx, 0:ny, 3)
    real(8), intent(inout), dimension(0:nx + 1, 0:ny + 1) :: h, hu, hv
    integer :: i, j
    !$acc parallel loop collapse(2) default(present) if(on)
    do j = 1, ny
      do i = 1, nx
        h(i, j) = h(i, j) - dt * (f(i, j, 1) - f(i - 1, j, 1) + g(i, j, 1) - g(i, j - 1, 1))
        hu(i, j) = hu(i, j) - dt * (f(i, j, 2) - f(i - 1, j, 2) + g(i, j, 2) - g(i, j - 1, 2))
        hv(i, j) = hv(i, j) - dt * (f(i, j, 3) - f(i - 1, j, 3) + g(i, j, 3) - g(i, j - 1, 3))
      end do
    end do
    !$acc parallel loop default(present) if(on)
    do j = 1, ny
      hu(0, j) = -hu(1, j)
      hu(nx + 1, j) = -hu(nx, j)
    end do
    !$acc parallel loop default(present) if(on)
    do i = 0, nx + 1
      hv(i, 0) = -hv(i, 1)
      hv(i, ny + 1) = -hv(i, ny)
    end do
  end subroutine

  subroutine simulate(b, nx, ny, steps)
    type(basin), intent(out) :: b
    integer, intent(in) :: nx, ny, steps
    integer :: i, j, step
    allocate(b%h(0:nx + 1, 0:ny + 1), b%f(0:nx, ny, 3), b%g(nx, 0:ny, 3))
    allocate(b%hu, b%hv, b%u, b%v, mold=b%h)
    do concurrent (i = 0:nx + 1, j = 0:ny + 1)
      b%h(i, j) = 1 + mod(i * 7 + j * j, 13) / 50d0
    end do
    b%hu = b%h / 9
    b%hv = 0.2d0 - b%h / 7
    !$acc data copy(b%h, b%hu, b%hv) copyout(b%u, b%v, b%f, b%g) if(on)
    do step = 1, steps
      call speeds(b%h, b%hu, b%hv, b%u, b%v)
      associate (dt => 0.1d0 / fastest(nx, ny, b%h, b%u, b%v))
        call across(nx, ny, b%h, b%hu, b%hv, b%u, b%f)
        call along(nx, ny, b%h, b%hu, b%hv, b%v, b%g)
        call advance(nx, ny, dt, b%f, b%g, b%h, b%hu, b%hv)
      end associate
    end do
    !$acc end data
  end subroutine
end module

program main
  use water
  implicit none
  type(basin) :: expected, got
  on = .false.
  call simulate(expected, 131, 75, 3)
  on = .true.
  call simulate(got, 131, 75, 3)
  if (.not. all(abs(got%h - expected%h) + abs(got%hu - expected%hu) + abs(got%hv - expected%hv) < 1d-13)) error stop 'state'
  if (.not. (all(abs(got%u - expected%u) < 1d-13) .and. all(abs(got%f - expected%f) < 1d-13))) error stop 'work'
end program
