! Without -stdpar, an inner do concurrent reduces into, and starts from, the outer one's local variable.
program concurrent_nests_on_host
  implicit none
  real(8) :: a(12, 90), s(90), t, w(2)
  integer :: i, j, k
  a = 1
  t = -1
  do concurrent (j = 1:90) local(t)
    t = 0
    do concurrent (i = 1:12) default(none) shared(a, j) reduce(+: t)
      t = t + a(i, j)
    end do
    s(j) = t
  end do
  if (any(s /= 12) .or. t /= -1) error stop 'reduce'

  w = 100
  outer: do concurrent (j = 1:90) local(t) local_init(w)
    t = j
    w(2) = j
    do 10 concurrent (k = 1:2) shared(t)
      inner: do concurrent (i = 1:6) local_init(t, w)
        t = t + sum(w)
        a(2 * i + k - 2, j) = t
      end do inner
10  continue
    block
      real(8) :: largest
      largest = 0
      do concurrent (i = 1:12) reduce(max: largest)
        largest = max(largest, a(i, j))
      end do
      s(j) = largest - t
    end block
  end do outer
  if (any(s /= [(100 + j, j = 1, 90)]) .or. any(w /= 100)) error stop 'local_init'
end program
