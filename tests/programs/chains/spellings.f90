! One chain takes in several nests of one construct, wraps by `modulo` and by a variable, an inner loop with no directive,
! walls, and array syntax beside subscripts whose lower bounds are known only at run time.
! env: GW_CHAIN_CELLS=2048
! devices: emu nvidia
! unchecked: the checker turns chains off
! info: Chain of lines 17, 27, 34, 40, 44, 53,
! count: launch=77
module channel
  implicit none
  integer, allocatable, dimension(:, :) :: h, fx, fy, next
contains
  subroutine step(on, nx, ny)
    logical, intent(in) :: on
    integer, intent(in) :: nx, ny
    integer :: i, j, east, west

    !$acc parallel default(present) vector_length(64) if(on)
    !$acc loop collapse(2) private(east)
    do j = 1, ny
      do i = 1, nx
        east = i + 1
        if (east > nx) east = 1
        fx(i, j) = h(east, j) + 3 * h(i, j)
      end do
    end do
    !$acc loop collapse(2)
    do j = 1, ny - 1
      do i = 1, nx
        fy(i, j) = h(i, j + 1) + 5 * h(i, j)
      end do
    end do
    !$acc end parallel

    !$acc parallel default(present) if(on)
    !$acc loop
    do i = 1, nx
      fy(i, 0) = 7
    end do
    !$acc loop
    do i = 1, nx
      fy(i, ny) = 2 * fy(i, ny - 1)
    end do
    !$acc end parallel
    !$acc parallel loop default(present) if(on)
    do j = 1, ny
      do i = 1, nx
        west = modulo(i - 3, nx) + 1
        next(i, j) = iand(fx(i, j) + fx(west, j) + fy(i, j) + fy(i, j - 1), 65535)
      end do
    end do

    !$acc kernels default(present) if(on)
    h(:, :) = ieor(h(:, :), next(:, :))
    !$acc end kernels
  end subroutine

  function simulate(on, nx, ny) result(last)
    logical, intent(in) :: on
    integer, intent(in) :: nx, ny
    integer :: last(nx, 0:ny, 3), k

    last = reshape([(mod(k * 7919, 1009), k = 1, size(last))], shape(last))
    allocate(h(nx, 0:ny), fx(nx, 0:ny), fy(nx, 0:ny), next(nx, 0:ny), source=last(:, :, 1))
    !$acc data copy(h, fx, fy) copyin(next) if(on)
    do k = 1, 12
      call step(on, nx, ny)
    end do
    !$acc end data
    last = reshape([h, fx, fy], shape(last))
    deallocate(h, fx, fy, next)
  end function
end module

program spellings
  use channel
  integer :: wanted(70, 0:40, 3)
  wanted = simulate(.false., 70, 40)
  if (any(simulate(.true., 70, 40) /= wanted)) error stop 'the chain differs'
end program
