subroutine add_to(total, amount)
  !$acc routine seq
  integer :: total, amount
  total = total + amount
end subroutine
