      subroutine old(a, b, j)
      real a(1), b(5, *)
      a(7) = 1
      b(2, j) = 1
      end
