! The calls that Gangway writes in place of directives. They are never defined: the compiler reads and deletes them.
! The interfaces are pure so that they may stand in pure procedures and in DO CONCURRENT.
! An item is an INTEGER under IGNORE_TKR, which takes the descriptor of any type: TYPE(*) refuses types with bound
! procedures, and CLASS(*) cannot be BIND(C). Its lower bounds are zero, as in every C descriptor.
module gangway_markers
  implicit none
  ! Marked code takes these under other names, since its own variables may hide them.
  intrinsic :: allocated, associated, kind, merge, present, size

  interface
    pure subroutine gw__open(id) bind(c, name="__gw_mark_open")
      integer(8), value :: id
    end subroutine

    pure subroutine gw__operand(id, index, value) bind(c, name="__gw_mark_operand")
      integer(8), value :: id, index, value
    end subroutine

    pure subroutine gw__begin(id) bind(c, name="__gw_mark_begin")
      integer(8), value :: id
    end subroutine

    pure subroutine gw__end(id) bind(c, name="__gw_mark_end")
      integer(8), value :: id
    end subroutine

    pure subroutine gw__whole(id, index, item) bind(c, name="__gw_mark_whole")
      integer(8), value :: id, index
      integer, dimension(..), optional, intent(in) :: item
      !dir$ ignore_tkr(tkc) item
    end subroutine

    pure subroutine gw__section(id, index, item) bind(c, name="__gw_mark_section")
      integer(8), value :: id, index
      integer, dimension(..), optional, intent(in) :: item
      !dir$ ignore_tkr(tkc) item
    end subroutine

    pure subroutine gw__body(id, depth, variable) bind(c, name="__gw_mark_body")
      integer(8), value :: id, depth
      type(*), optional, intent(in) :: variable
    end subroutine

    ! Only the shape of its result is asked for.
    elemental logical function gw__either(first, second)
      integer, intent(in) :: first, second
      !dir$ ignore_tkr (tk) first, (tk) second
    end function

    pure subroutine gw__atomic(id, x, bytes) bind(c, name="__gw_mark_atomic")
      integer(8), value :: id, bytes
      type(*), intent(in) :: x
    end subroutine
  end interface
end module
