! Routines that hand their scratch space on to those of a third file, or are reached through a binding.
module workspaces
  use scratch_routines
  type :: space
    real(8), allocatable :: w(:)
    real(8) :: fixed(40)
  end type
  type :: owner
    type(space), allocatable :: one, many(:)
    real(8), pointer :: aimed(:)
  end type
  type, abstract :: method
  contains
    procedure(column), nopass, deferred :: apply
  end type
  type, extends(method) :: plain_method
  contains
    procedure, nopass :: apply => column
  end type
contains
  pure subroutine column(w, i, results)
    !$acc routine seq
    real(8), intent(inout) :: w(:), results(:)
    integer, intent(in) :: i
    call fill(w, i)
    results(i) = total(w)
  end subroutine

  pure subroutine in_space(s, i, y)
    !$acc routine seq
    type(space), intent(inout) :: s
    integer, intent(in) :: i
    real(8), intent(out) :: y
    call fill(s%w, i)
    y = total(s%w)
  end subroutine

  pure subroutine in_owner(g, i, y)
    !$acc routine seq
    type(owner), intent(inout) :: g
    integer, intent(in) :: i
    real(8), intent(out) :: y
    g%many(2)%w = i
    y = sum(g%many(2)%w)
  end subroutine
end module
