// Package rabbitmq publishes messages to a tenant's RabbitMQ.
package rabbitmq

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination/queue"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

const (
	heartbeat = 10 * time.Second
	// frameSize is RabbitMQ's default. Without one, the server would choose how much memory a frame takes.
	frameSize = 128 << 10
)

// New returns a destination, or says why nothing can be sent to it. config may be nil.
func New(pool *queue.Pool, config *tls.Config, settings catalog.Destination) (destination.Destination, error) {
	server, err := pool.Route.Guard.CheckAMQPURL(settings.URL)
	if err != nil {
		return nil, fmt.Errorf("the URL %w", err)
	}
	uri, err := amqp.ParseURI(settings.URL)
	if err != nil {
		// Its error may quote the password.
		return nil, errors.New("the URL is not an AMQP URL")
	}
	var signIn amqp.Authentication = uri.PlainAuth()
	if server.User == nil && config != nil && config.GetClientCertificate != nil {
		signIn = &amqp.ExternalAuth{}
	}
	address := net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port))
	return pool.Queue(func(ctx context.Context, dialer *queue.Dialer) (queue.Client, error) {
		socket, err := dialer.Dial(address)
		if err == nil && uri.Scheme == "amqps" {
			socket, err = queue.Secure(ctx, socket, address, config)
		}
		if err != nil {
			return nil, err
		}
		conn, err := amqp.Open(socket, amqp.Config{
			SASL: []amqp.Authentication{signIn}, Vhost: uri.Vhost, Locale: "en_US", Heartbeat: heartbeat,
			FrameSize: frameSize, Properties: amqp.Table{"product": "Chainbell"},
		})
		if err != nil {
			return nil, explainHandshake(ctx, err)
		}
		c := &client{conn: conn, exchange: settings.Exchange, routingKey: settings.RoutingKey}
		go c.watchAlarms(conn.NotifyBlocked(make(chan amqp.Blocking, 1)))
		return c, nil
	}), nil
}

func explainHandshake(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		// The client takes any silence at these steps for a refusal.
		return ctx.Err()
	case errors.Is(err, amqp.ErrCredentials), errors.Is(err, amqp.ErrSASL):
		return queue.Refusal("RabbitMQ refused the credentials")
	case errors.Is(err, amqp.ErrVhost):
		return queue.Refusal("RabbitMQ refused access to the virtual host")
	}
	return explain(err)
}

// explain tells the server's refusals from a connection that was lost.
func explain(err error) error {
	failure, ok := errors.AsType[*amqp.Error](err)
	switch {
	case !ok:
		return err
	case failure.Server && failure.Code != amqp.ConnectionForced:
		return queue.Refusef("RabbitMQ answered %d %s", failure.Code, failure.Reason)
	}
	return fmt.Errorf("%s: %w", failure.Reason, io.ErrUnexpectedEOF)
}

type client struct {
	conn                 *amqp.Connection
	exchange, routingKey string
	// alarm is why the server has stopped reading, such as a lack of disk space.
	alarm atomic.Pointer[string]

	mu   sync.Mutex
	idle []*amqpChannel
}

// amqpChannel carries one message at a time. RabbitMQ refuses a message by closing its AMQP channel, which would fail
// any others there.
type amqpChannel struct {
	*amqp.Channel
	returned chan amqp.Return
	closed   chan *amqp.Error
}

// watchAlarms ends with the connection.
func (c *client) watchAlarms(changes chan amqp.Blocking) {
	for change := range changes {
		c.alarm.Store(&change.Reason)
	}
}

func (c *client) Publish(ctx context.Context, m destination.Message) (string, error) {
	channel, err := c.take()
	if err == nil {
		err = c.publish(ctx, channel, m)
	}
	if err != nil {
		alarm := c.alarm.Load()
		if alarm != nil && *alarm != "" {
			return "", destination.SilenceError{Err: explain(err), Hint: "RabbitMQ blocks its publishers: " + *alarm}
		}
		return "", explain(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, channel)
	return "routed and confirmed", nil
}

func (c *client) take() (*amqpChannel, error) {
	c.mu.Lock()
	last := len(c.idle) - 1
	if last >= 0 {
		defer c.mu.Unlock()
		channel := c.idle[last]
		c.idle = c.idle[:last]
		return channel, nil
	}
	c.mu.Unlock()
	channel, err := c.conn.Channel()
	if errors.Is(err, amqp.ErrChannelMax) {
		return nil, queue.Refusal("RabbitMQ's channel_max allows no more messages at once; lower max_in_flight")
	}
	if err != nil {
		return nil, err
	}
	returned := channel.NotifyReturn(make(chan amqp.Return, 1))
	closed := channel.NotifyClose(make(chan *amqp.Error, 1))
	return &amqpChannel{channel, returned, closed}, channel.Confirm(false)
}

func (c *client) publish(ctx context.Context, channel *amqpChannel, m destination.Message) error {
	headers := amqp.Table{}
	for name, value := range queue.Headers(m) {
		headers[name] = value
	}
	const mandatory, immediate = true, false
	confirmation, err := channel.PublishWithDeferredConfirm(c.exchange, c.routingKey, mandatory, immediate, amqp.Publishing{
		Headers: headers, ContentType: "application/json", DeliveryMode: amqp.Persistent, MessageId: m.ID,
		Timestamp: m.At, Type: m.Event, Body: bytes.Join(m.Body, nil),
	})
	isConfirmed := false
	if err == nil {
		isConfirmed, err = confirmation.WaitContext(ctx)
	}
	// A message that reached no queue is confirmed too, after it has been returned.
	select {
	case returned, ok := <-channel.returned:
		if ok {
			return queue.Refusef("RabbitMQ answered %d %s: no queue is bound to the exchange %q for the routing key %q",
				returned.ReplyCode, returned.ReplyText, c.exchange, c.routingKey)
		}
	default:
	}
	if isConfirmed {
		return nil
	}
	select {
	case reason := <-channel.closed:
		if reason == nil {
			return amqp.ErrClosed
		}
		return reason
	default:
	}
	if err != nil {
		return err
	}
	return queue.Refusal("RabbitMQ rejected the message, as it does when a queue is full or unavailable")
}

// Close may fail only because the connection has gone already.
func (c *client) Close() { _ = c.conn.Close() }
