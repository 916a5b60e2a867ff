create table customers (
  id integer primary key, tenant text, owner text, name text, phone text, note text, password_hash text
);
insert into customers values
  (1, 'north', 'u1', 'Ada North', '415-555-0101', 'Try 415-555-0132 after six.', 'sample'),
  (2, 'south', 'u1', 'Ada South', '415-555-0102', 'Plans a merger.', 'sample'),
  (3, 'north', 'u2', 'Bo North', '415-555-0103', null, 'sample'),
  (4, 'south', 'u2', 'Cy South', '415-555-0104', null, 'sample');
