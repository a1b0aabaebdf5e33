! The functions of support.c.
module support
  use iso_c_binding
  interface
    integer(c_int) function draw(limit) bind(c)
      import
      integer(c_int), value :: limit
    end function
    integer(c_int) function period(odds) bind(c)
      import
      integer(c_int), value :: odds
    end function
    integer(c_int) function extent(most) bind(c)
      import
      integer(c_int), value :: most
    end function
    integer(c_int) function shrunk(cells) bind(c)
      import
      integer(c_int), value :: cells
    end function
    integer(c_int) function shift() bind(c)
      import
    end function
    integer(c_int) function next_variant() bind(c)
      import
    end function
    integer(c_int) function begin(seed, wanted, count, cells, cell_words) bind(c)
      import
      integer(c_int), value :: seed, wanted, count, cells, cell_words
    end function
    type(c_ptr) function slab(number, cells) bind(c)
      import
      integer(c_int), value :: number, cells
    end function
    type(c_ptr) function coefficients() bind(c)
      import
    end function
    subroutine note(number) bind(c)
      import
      integer(c_int), value :: number
    end subroutine
    subroutine finish(seed) bind(c)
      import
      integer(c_int), value :: seed
    end subroutine
    subroutine observe(queue, may_move) bind(c)
      import
      integer(c_int), value :: queue, may_move
    end subroutine
  end interface
end module

