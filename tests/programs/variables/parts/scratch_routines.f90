module scratch_routines
contains
  pure subroutine fill(w, x)
    !$acc routine seq
    real(8), intent(out) :: w(:)
    integer, intent(in) :: x
    w = x
  end subroutine

  pure real(8) function total(w)
    !$acc routine seq
    real(8), intent(in) :: w(:)
    total = sum(w)
  end function

  pure subroutine through(w, x, y)
    !$acc routine seq
    real(8), intent(out) :: w(40), y
    integer, intent(in) :: x
    w = x
    y = sum(w)
  end subroutine

  pure subroutine double(w)
    !$acc routine seq
    real(8), intent(inout) :: w(:)
    w = 2 * w
  end subroutine
end module
