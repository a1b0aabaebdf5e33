module inlined_column
  implicit none
contains
  subroutine integrate(columns, levels, t, total)
    !$acc routine vector
    use inlined_constants, only: load
    integer, intent(in) :: columns, levels
    real(8), intent(in) :: t(columns, levels)
    real(8), intent(out) :: total(columns)
    real(8) :: loads(columns, levels), below(columns, levels + 1)
    integer :: i, k
    do k = 1, levels
      !$acc loop vector
      do i = 1, columns
        loads(i, k) = load(t(i, k), k)
      end do
    end do
    !$acc loop vector
    do i = 1, columns
      below(i, levels + 1) = 0
      do k = levels, 1, -1
        below(i, k) = below(i, k + 1) + loads(i, k)
      end do
      total(i) = below(i, 1) + below(i, 2)
    end do
  end subroutine
end module
