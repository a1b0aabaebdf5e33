where (a < -400) a = 0
where (a < 0) a = -a
where (b /= 0) a = a + b
where (a > 200)
  b = b + a
  a = a - 1
elsewhere (a < 100)
  where (b > 50) b = b - a
  where (b < 20)
    b = 1
  elsewhere
    b = b * 2
  end where
elsewhere
  a = a * b
end where
where (b > 30) b = b(n:1:-1, :) + 1
where (c(2:n) > 0) c(2:n) = c(1:n-1)
where (strided > 0) strided = strided + 1
where (cube > 5) cube = cube(:, :, 3:1:-1) - cube
forall (i = 2:n) c(i) = c(i-1) + 1
forall (i = n:1:-3, c(i) > 0) c(i) = c(n+1-i) * 2
forall (i = 1:n, j = 1:m, a(i, j) > b(i, j))
  a(i, j) = a(n+1-i, j) + 1
  b(i, j) = b(i, m+1-j) + a(i, j)
end forall
do i = 1, 3
  where (c > 10 * i) c = c - 7
end do
