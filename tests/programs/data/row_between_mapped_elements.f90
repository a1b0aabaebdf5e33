! One row of a matrix is not taken for present because another row is.
module rows
  implicit none
contains
  subroutine add(row, amount)
    real(8) :: row(:), amount
    !$acc kernels
    row = row + amount
    !$acc end kernels
  end subroutine

  subroutine advance(density, energy)
    real(8) :: density(:), energy(:)
    !$acc data copy(density)
    call add(density, 1d0)
    call add(energy, 5d0)
    !$acc end data
  end subroutine
end module

program main
  use rows
  implicit none
  real(8) :: q(3, 0:51)
  q = 1
  call advance(q(1, :), q(2, 1:50))
  if (q(1, 5) /= 2 .or. q(2, 5) /= 6) then
    print *, 'expected 2 6, got', q(1:2, 5)
    error stop 1
  end if
  print '(a)', 'ok'
end program
