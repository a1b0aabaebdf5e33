! The extents and bounds that `allocate` gives lead to a version for a cell's components, whatever the grid's size.
! flags: -O2
! info: Versions are taken for the likely lengths
module fields
  integer, allocatable :: state(:, :, :), flux(:, :, :)
  integer :: n
contains
  subroutine find_flux()
    integer :: i, j
    !$acc parallel loop collapse(2) copyin(state) copy(flux)
    do j = 1, n
      do i = 1, n - 1
        flux(:, i, j) = state(2, i, j) * (state(:, i, j) + state(:, i + 1, j)) - sum(state(:, i, j))
        flux(3, i, j) = flux(3, i, j) + state(1, i, j)
      end do
    end do
  end subroutine

  subroutine check()
    integer :: i, j, right(lbound(state, 1):ubound(state, 1))
    state(:, :, :) = reshape([(mod(i * 7, 23), i = 1, size(state))], shape(state))
    flux(:, :, :) = -1
    call find_flux()
    do j = 1, n
      do i = 1, n - 1
        right = state(2, i, j) * (state(:, i, j) + state(:, i + 1, j)) - sum(state(:, i, j))
        right(3) = right(3) + state(1, i, j)
        if (any(flux(:, i, j) /= right)) error stop 'flux'
      end do
    end do
    if (any(flux(:, n, :) /= -1)) error stop 'last cells'
  end subroutine
end module

program allocated_components
  use fields
  implicit none
  character(2) :: text = '37'
  integer, allocatable :: other(:, :, :)
  integer :: status

  read (text, *) n
  allocate (state(5, n, n), stat=status)
  allocate (flux, mold=state)
  call check()
  ! Nothing leads from these bounds to the kernel, which takes its general version.
  other = reshape([(0, status = 1, 4 * n * n)], [4, n, n])
  state = other
  flux = other
  call check()
end program
