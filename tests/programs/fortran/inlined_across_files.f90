! The link step inlines the routines of other files, so their automatic arrays need neither stack nor heap.
! with: parts/inlined_physics.f90 parts/inlined_column.f90
! devices: emu nvidia
! env: GW_STACK_SIZE=1K GW_HEAP_SIZE=1K
! info: with integrate, load in view
! unchecked: the checker leaves routines in their own files
program inlined_across_files
  use inlined_constants, only: set_constants
  use inlined_column
  implicit none
  integer, parameter :: blocks = 3
  real(8), allocatable :: t(:, :, :), total(:, :)
  real(8) :: expected
  integer :: columns, levels, b, i, k
  columns = 40 + command_argument_count()
  levels = 300 + command_argument_count()
  call set_constants(levels)
  t = reshape([(mod(i, 7), i = 1, columns * levels * blocks)], [columns, levels, blocks])
  allocate(total(columns, blocks))
  !$acc parallel loop gang copyin(t) copyout(total)
  do b = 1, blocks
    call integrate(columns, levels, t(:, :, b), total(:, b))
  end do
  do b = 1, blocks
    do i = 1, columns
      expected = sum([(min(k, 2) * (3 * t(i, k, b) + k * 2**mod(k, 3)), k = 1, levels)])
      if (total(i, b) /= expected) error stop
    end do
  end do
end program
