! A private associate name does not make its selector private.
real :: a(100), b(100), t(2)
associate (scratch => a, pair => t)
  !$acc parallel loop private(scratch, pair)
  do i = 1, 100
    pair = [i, 2]
    scratch(i) = pair(1) * pair(2)
    b(i) = scratch(i) + 1
    a(i) = 3 * b(i)
  end do
end associate
if (any(a /= [(6 * i + 3, i = 1, 100)])) error stop
end
