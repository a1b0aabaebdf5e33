subroutine add_to(total, amount)
  !$acc routine seq
  integer :: total, amount
  total = total + amount
end subroutine

module setters
contains
  pure subroutine fill_all(array, i)
    !$acc routine seq
    integer, intent(out) :: array(:)
    integer, intent(in) :: i
    array = i
  end subroutine

  pure subroutine set_one(array, i)
    !$acc routine seq
    integer, intent(inout) :: array(*)
    integer, intent(in) :: i
    array(i) = i
  end subroutine
end module
