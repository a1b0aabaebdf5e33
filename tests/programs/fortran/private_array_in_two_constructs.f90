! Flang describes `t` once, inside the first construct, for the clauses of all three.
subroutine fill(a, n, m)
  real :: a(n), t(8)
  !$acc parallel
  !$acc loop private(t)
  do i = 1, n
    t(1:8) = i
    a(i) = t(m)
  end do
  !$acc end parallel
  if (m > 2) then
    !$acc parallel
    !$acc loop private(t)
    do i = 1, n
      t(1:8) = 2 * i
      a(i) = a(i) + t(m)
    end do
    !$acc end parallel
  end if
  t = 5
  !$acc parallel loop copyin(t)
  do i = 1, n
    a(i) = a(i) + t(m)
  end do
end

real :: a(100)
call fill(a, 100, 3)
if (any(a /= [(3 * i + 5, i = 1, 100)])) error stop
end
